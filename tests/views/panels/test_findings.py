from rltui.analysis.doctor.finding import CODES, Finding
from rltui.views.palette import DARK
from rltui.views.panels.findings import advice_lines, doctor_groups


def finding(code, key="a", **evidence):
    return Finding(code, CODES[code], (key,), "Its own message.", evidence, "", (key,))


def lines(*findings):
    groups = doctor_groups(findings, "a", "5")
    return [(group.label, " ".join(readout.value for readout in group.readouts)) for group in groups]


def test_notes_are_named_in_words_and_counted():
    assert lines(finding("value-function")) == [("doctor", "The value function explains little (5: details)")]
    assert lines(finding("value-function"), finding("time-split"), finding("plateau", "b")) == [
        ("doctor", "The value function explains little (5: details, 1 more note)")
    ]


def test_a_warning_does_not_quote_another_trials_numbers():
    assert lines(finding("collapsed")) == [("doctor", "Its own message.")]
    assert lines(finding("collapsed", trial="b")) == [("doctor", "The return collapsed (5: details)")]


def test_what_the_panel_already_shows_is_not_repeated():
    assert lines(finding("trial-error"), finding("interrupted")) == []


def test_the_advice_shows_only_the_evidence_that_its_sentences_leave_out():
    evidence = {"metric": "env_runners/episode_return_mean", "peak": 3386, "spikes": 3, "saved_share": 0.627}
    found = Finding("kl-spike", "info", ("a",), "It reached 3386.", evidence, "That saves 63%.", ("a",))
    assert [line.plain for line in advice_lines(found, 80, DARK)] == [
        "It reached 3386.",
        "metric: return · spikes: 3",
        "→ That saves 63%.",
    ]

"""The README.md of a shipped folder, and the sentences that the command and the TUI also show."""

from collections.abc import Iterator, Mapping
from typing import Any

from rltui.export.tables import markdown_escaped as escaped
from rltui.export.tables import markdown_text, strict_json
from rltui.model.text import listing, number, plural
from rltui.storage import name_of

Fields = Mapping[str, Any]
"""What policy.json holds."""


def readme(fields: Fields) -> str:
    source, env = fields["source"], fields["env"]
    versions = ", ".join(f"{name} {version}" for name, version in fields["versions"].items())
    sections = [
        f"# Policy from {escaped(source['experiment'] or name_of(source['checkpoint']))}",
        f"{escaped(score_sentence(fields))} It always takes the action that it thinks best.",
        *([f"![An episode]({fields['gif']})"] if fields["gif"] else []),
        *(f"**Warning:** {escaped(warning)}" for warning in fields["warnings"]),
        "## Use it",
        "Run `pip install numpy onnxruntime`. Then, in this folder:",
        *_usage(fields),
        "## The env",
        f"{escaped(env['description'])}. Its class is {escaped(env['class'])}."
        + (f" Its config is {escaped(strict_json(env['config']))}." if env["config"] else ""),
        _wrappers(env),
        "Give the policy the observation that this env returns, after any wrappers, and give the action to "
        "`env.step` as it is. RLlib's filters, flattening, frame stacking, memory and action rescaling are "
        "inside `policy.onnx`.",
        markdown_text(["In the graph", "Space", "Shape", "Type"], list(_arrays(fields))).rstrip(),
        "## Where it is from",
        "\n".join(
            f"- {name}: {escaped(str(value))}" for name, value in _facts(fields) if value not in (None, "")
        ),
        "## How it was checked",
        escaped(check_sentence(fields)),
        f"It was written with {escaped(versions)}. `policy.json` has all of this as data.",
    ]
    return "\n\n".join(sections) + "\n"


def score_sentence(fields: Fields) -> str:
    played = fields["played"]
    text = (
        f"Its mean {played['score']} is {number(played['mean'])} over {plural(played['episodes'], 'episode')}"
    )
    if played["low"] is not None:
        text += f" (95% interval {number(played['low'])} to {number(played['high'])})"
    return text + (f", of which {played['cut']} were cut at the step limit." if played["cut"] else ".")


def check_sentence(fields: Fields) -> str:
    check = fields["check"]
    gap = max(check["output_difference"] or 0, check["action_difference"])
    compared = "actions" if check["output_difference"] is None else "outputs and actions"
    amount = f"{check['steps']:,} steps of {plural(check['episodes'], 'episode')}"
    closeness = f"were within {gap:.0e} of" if gap else "equalled"
    ties = (
        f" At {plural(check['ties'], 'step')}, rounding settled a tie the other way." if check["ties"] else ""
    )
    return f"Over {amount}, its {compared} {closeness} RLlib's.{ties}"


def _usage(fields: Fields) -> list[str]:
    graph, agents = fields["graph"], fields["agents"]
    reward = ", reward" if graph["needs_reward"] else ""
    if agents:
        lines = [
            "policy = Policy(agent)  # Make one for each agent that it plays.",
            "policy.reset()  # Before each episode.",
            f"actions[agent] = policy.act(observations[agent]{reward})  # On each of that agent's turns.",
            "observations, rewards, terminateds, truncateds, infos = env.step(actions)",
        ]
    else:
        lines = [
            "policy = Policy()",
            "policy.reset()  # Before each episode.",
            f"action = policy.act(observation{reward})  # At each step, with what the env last returned.",
            "observation, reward, terminated, truncated, info = env.step(action)",
        ]
    notes = [f"It plays the agent{'s' * (len(agents) > 1)} {escaped(listing(agents, 8))}."] if agents else []
    notes += ["It also needs the reward earned since its last action."] if reward else []
    return [
        "\n".join(["```python", "from policy import Policy", *lines, "```"]),
        *filter(None, [" ".join(notes)]),
    ]


def _wrappers(env: Fields) -> str:
    if not env["wrappers"]:
        return "It has no wrappers."
    lines = [
        "These wrappers are not in the policy, so the env must still have them, from the inside out:",
        "",
    ]
    for place, wrapper in enumerate(env["wrappers"], 1):
        arguments = ", ".join(f"{name}={value}" for name, value in wrapper["arguments"].items())
        lines.append(f"{place}. {escaped(wrapper['class'] + (f' with {arguments}' if arguments else ''))}")
    return "\n".join(lines)


def _arrays(fields: Fields) -> Iterator[list[str]]:
    def rows(space: Fields) -> Iterator[list[str]]:
        for part in space.get("parts", ()):
            yield from rows(part)
        if "parts" not in space:
            yield [space["name"], _space_text(space), str(tuple(space["shape"])), space["dtype"]]

    yield from (*rows(fields["observation_space"]), *rows(fields["action_space"]))


def _space_text(space: Fields) -> str:
    if space["type"] != "Box":
        return f"{space['type']}({space.get('nvec', space.get('n'))})"
    low, high = (
        ", ".join(map(number, _flat(space[end]))).join("()")
        if isinstance(space[end], list)
        else number(space[end])
        for end in ("low", "high")
    )
    return f"Box from {low} to {high}"


def _flat(values: Any) -> list[float]:
    return [x for inner in values for x in _flat(inner)] if isinstance(values, list) else [values]


def _facts(fields: Fields) -> list[tuple[str, object]]:
    source = fields["source"]
    return [
        ("Experiment", source["experiment"]),
        ("Trial", source["trial"]),
        ("Iteration", source["iteration"]),
        ("Checkpoint", name_of(source["checkpoint"])),
        ("Script that builds the env", source["script"]),
        ("Algorithm", source["algorithm"]),
        ("Policy", fields["policy"]),
        ("Module", fields["module"]),
        ("Parameters", ", ".join(f"{name}={value}" for name, value in source["parameters"].items())),
    ]

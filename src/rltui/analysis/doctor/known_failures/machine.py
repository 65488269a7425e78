"""Failures of memory, files, processes and jobs."""

import re

from rltui.analysis.doctor.known_failures.entry import IN_TRIAL, KnownFailure
from rltui.analysis.memory.trend import RAM
from rltui.model import Trial

NO_SPACE = r"No space left on device|Disk quota exceeded|not enough space on the disk"
_DIED = r"(actor|worker) died unexpectedly|its worker process has died"


def _ram_was_full(trial: Trial) -> bool:
    return (trial.latest(RAM) or 0) >= 90


MEMORY = (
    KnownFailure(
        "gpu-memory",
        r"(CUDA|HIP|MPS|XPU)( error:| backend)? out of memory|OOM when allocating tensor.*GPU|"
        r"CU(BLAS|DNN)_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY|OutOfMemoryError: Allocation on device|"
        r"cudaErrorMemoryAllocation|^OutOfMemoryError: Out of memory allocating",
        "GPU memory ran out.",
        "Consider a smaller batch or model, or a larger GPU fraction so that fewer trials share one.",
        "out-of-memory",
    ),
    KnownFailure(
        "memory-monitor",
        "",
        "Ray stopped the trial because its node was running out of memory.",
        "$less_ram",
        "out-of-memory",
        # Not "OOM killer": Ray lists that among its guesses whenever a process dies.
        context=r"killed due to the node running low on memory|exit type: NODE_OUT_OF_MEMORY",
    ),
    KnownFailure(
        "disk-for-objects",
        r"^OutOfDiskError",
        "Ray moves objects to disk when its object store is full, and that disk is full too.",
        'Free space under Ray\'s temporary folder, or move it with `ray.init(_temp_dir="/larger/disk")`.',
    ),
    KnownFailure(
        "ram",
        r"^(Array|Arrow|RayOutOf)?MemoryError|^ObjectStoreFullError|"
        r"(can't|[Cc]annot) allocate memory(?! in static TLS)|"
        r"OOM when allocating|std::bad_alloc|DefaultCPUAllocator: not enough memory|"
        r"The paging file is too small|\[WinError 1455\]",
        "RAM ran out.",
        "$less_ram",
        "out-of-memory",
    ),
    KnownFailure(
        "shared-memory",
        r"out of shared memory|unable to write to file </torch_|unable to allocate shared memory",
        "PyTorch's data loaders ran out of shared memory.",
        "Use fewer loader workers, or enlarge /dev/shm, as Docker's `--shm-size` does.",
    ),
)

FILES = (
    KnownFailure(
        "disk-full",
        rf"^(?!.*/dev/shm).*({NO_SPACE})",
        "The disk is full, or your quota on it is used up.",
        "Free some space; $list_spare lists checkpoints that can go. Ray keeps "
        "every checkpoint unless you set $keep_fewer.",
    ),
    KnownFailure(
        "socket-path",
        r"AF_UNIX path (length cannot exceed|too long)",
        "Ray's temporary folder has too long a path for the sockets that Ray puts in it.",
        'Use a short one, as in `ray.init(_temp_dir="/tmp/ray")`.',
    ),
    KnownFailure(
        "shared-temp-folder",
        r"^PermissionError: .*'/tmp/ray\b",
        "Ray may not write to its temporary folder, most likely because another user made it.",
        'Use one of your own, as in `ray.init(_temp_dir="/tmp/my-ray")`.',
    ),
    KnownFailure(
        "long-path",
        r"File name too long|\[WinError 206\]|^FileNotFoundError: .*'[A-Za-z]:(?:\\\\|[^'\\]){258,}'",
        "A path is too long. Tune puts parameters in the names of trial folders, and Windows allows 260 "
        "characters in all.",
        "Shorten the names with $short_names.",
    ),
    KnownFailure(
        "nothing-to-restore",
        r"^FileNotFoundError: .*tuner\.pkl|Could not find Tuner state in restore directory",
        "`Tuner.restore` found no tuner.pkl in that folder.",
        "Pass the experiment's folder, not its parent, a trial or a checkpoint. If `tune.run` started the "
        "experiment, call that again with `resume=True`.",
    ),
    KnownFailure(
        "no-checkpoint",
        r"Could not recover from checkpoint|Given checkpoint.* (not found|does not seem to be valid)|"
        r"^FileNotFoundError: .*\.tune_metadata|Called resume.* when no checkpoint exists|"
        r"no experiment state file",
        "Ray found nothing to restore at that path.",
        "Check that it is the absolute path of the checkpoint itself, or of the experiment to resume. It "
        "must still exist, and every node must be able to read it.",
    ),
    KnownFailure(
        "cut-file",
        r"^EOFError: Ran out of input|pickle data was truncated|failed finding central directory",
        "A saved file is empty or cut short. Most likely its writer was killed, ran out of disk, or had not "
        "finished.",
        "Use an earlier checkpoint or a copy of the file, and give each trial files of its own to write.",
        frame=r"^(?![\s\S]*(multiprocessing[/\\]|recv))",
    ),
    KnownFailure(
        "relative-path",
        r"^(FileNotFoundError|OSError): (\[(Errno 2|WinError [23])\] [^:'\n]*: b?'(?![/\\~']|\w+:)|"
        r"(?![/\\~]|\w+:)\S+\.\w+ not found\.)",
        "The path is relative, and Tune changes each trial's working directory to a folder of its own.",
        "Use an absolute path, or $keep_directory.",
        context=IN_TRIAL,
        # Remote env runners keep the script's directory, and a missing program is looked for on PATH.
        when=lambda trial: (
            not re.search(r"ray::(RolloutWorker|\w+EnvRunner)|subprocess\.py", trial.error or "")
        ),
    ),
    KnownFailure(
        "relative-storage",
        r"URI has empty scheme",
        "Ray takes a path for results or checkpoints only if it is absolute, or a URL.",
        "Pass `os.path.abspath(path)`.",
        context=r"ray[/\\](train|tune|air|rllib)[/\\]",
    ),
    KnownFailure(
        "unshared-storage",
        r"Unable to set up cluster storage|not found after successful sync down",
        "A worker's node cannot reach the folder that holds the results.",
        "Store the results on a file system that every node mounts, or in a bucket.",
    ),
)

PROCESSES = (
    KnownFailure(
        "too-many-files",
        r"Too many open files",
        "The process has more open files and sockets than its limit allows.",
        "Raise the limit with `ulimit -n 65536` before Ray starts, and check that your code closes its "
        "files.",
    ),
    KnownFailure(
        "too-many-threads",
        r"can't start new thread|(pthread_create failed|thread): Resource temporarily unavailable",
        "The limit on threads was reached. Ray starts processes for all the CPUs that it finds, even if the "
        "job has only some of them.",
        "Pass the job's own CPUs with `ray.init(num_cpus=N)`, or raise `ulimit -u`.",
    ),
    KnownFailure(
        "port-in-use",
        r"[Aa]ddress already in use|EADDRINUSE|\[WinError 10048\]",
        "Another process already listens on that port.",
        "Give each trial and env runner a port of its own, and end what an earlier run has left behind.",
    ),
    KnownFailure(
        "init-twice",
        r"(Maybe|Perhaps) you called ray\.init twice",
        "`ray.init` was called when Ray had already started, which it has in a trial and after Tune ran.",
        "Call it once, at the start of the script, or use `ray.init(ignore_reinit_error=True)`.",
    ),
    KnownFailure(
        "no-cluster",
        r"Could not find any running Ray instance|Failed to connect to GCS|ray client connection timeout|"
        r"Unable to connect to (Redis|GCS)",
        "Ray could not reach the cluster's head node.",
        "Check the address, also in `RAY_ADDRESS`, and that the head is up. "
        '`ray.init(address="local")` starts a new Ray on this machine.',
    ),
    KnownFailure(
        "node-did-not-start",
        r"The current node (timed out during startup|has not been updated within)|"
        r"Failed to start GCS|Couldn't start Redis|Timed out waiting for file \S*/session_",
        "One of Ray's own processes did not start.",
        "Its error is in raylet.err, gcs_server.out or dashboard_agent.log, under "
        "/tmp/ray/session_latest/logs.",
    ),
    KnownFailure(
        "node-died",
        r"its node (has died|was (terminated|preempted))|^(Node|LocalRaylet)DiedError|"
        r"node it was running on is dead",
        "Ray lost the node that the trial ran on. It was shut down or preempted, or it stopped answering.",
        "Check that node's raylet.out. With checkpoints and $retry, Tune continues on another node.",
    ),
    KnownFailure(
        "lost-object",
        r"^(ObjectLost|OwnerDied|ObjectFetchTimedOut|ObjectReconstructionFailed\w*)Error",
        "An object in Ray's store is gone or out of reach, most likely because the process or node that "
        "held it died.",
        "Look for an earlier failure in $output, and in that node's raylet.out.",
    ),
    KnownFailure(
        "terminated",
        r"The process receives a SIGTERM",
        "A process of the trial was told to stop with SIGTERM.",
        "Check whether a job scheduler, Kubernetes or `ray stop` ended it. With checkpoints and $retry, Tune "
        "continues such a trial.",
    ),
    KnownFailure(
        "killed-by-ray",
        r"killed by `ray\.kill`|all references to the actor were removed|its owner has died",
        "Ray ended a process of the trial on purpose, as it does when whatever started it stops or fails.",
        "Look for an earlier failure or a Ctrl+C in $output.",
    ),
    KnownFailure(
        "sys-exit",
        r"Worker exits with an exit code (?P<status>[1-9]\d*)",
        "Code in the trial called `sys.exit($status)`. A common source is argparse, which sees the worker's "
        "arguments there.",
        "Look in $output for what it printed. Parse arguments in the script, and pass them in the config.",
    ),
    KnownFailure(
        "died-at-full-ram",
        _DIED,
        "A process of the trial died, most likely for lack of memory: the node's RAM was $ram full at the "
        "last result.",
        "$less_ram `dmesg` on that node shows whether the kernel killed it.",
        when=_ram_was_full,
    ),
    KnownFailure(
        "died",
        _DIED,
        "A process of the trial died without a Python exception.",
        "Ray cannot tell whether the cause was a signal, a crash in native code or the kernel's "
        "out-of-memory killer. Check `dmesg` on that node, and look in $output for what it printed last.",
    ),
)

JOB_ENDINGS = (
    KnownFailure(
        "slurm-time-limit",
        r"DUE TO TIME LIMIT|has exceeded its time limit",
        "Slurm cancelled the job at its time limit.",
        "Ask for more with `#SBATCH --time`, or resume in a new job. Setting `time_budget_s` in "
        "$tune_options a little under the limit lets Tune end the run itself.",
    ),
    KnownFailure(
        "slurm-memory",
        r"oom[-_]kill event|[Ee]xceeded (job |virtual )?memory limit|Out Of Memory",
        "The job used more memory than Slurm gave it, so one or more of its processes were killed.",
        "Ask for more with `#SBATCH --mem`, or run fewer trials at once with $fewer_at_once.",
    ),
    KnownFailure(
        "slurm-preemption",
        r"DUE TO PREEMPTION",
        "Slurm preempted the job, to make room for another.",
        "Save checkpoints and have the script resume its experiment, so that `#SBATCH --requeue` continues "
        "it.",
    ),
    KnownFailure(
        "slurm-node-failure",
        r"DUE TO NODE FAILURE|Node failure",
        "Slurm ended the job because one of its nodes failed.",
        "Resume in a new job. If the same node fails again, avoid it with `#SBATCH --exclude`.",
    ),
    KnownFailure(
        "slurm-requeue",
        r"DUE TO JOB REQUEUE",
        "Slurm stopped the job and put it back in the queue.",
        "The script will run again from its start, so have it resume its experiment.",
    ),
    KnownFailure(
        "slurm-cancel",
        r"CANCELLED AT \S+( DUE to SIGNAL Terminated)? \*\*\*",
        "The job was cancelled, as `scancel` does.",
        "`sacct -j JOB -o State%30` shows who cancelled it.",
    ),
    KnownFailure(
        "killed",
        r"\b[Kk]illed\b",
        "The script was killed with SIGKILL, most often by the kernel when memory runs out.",
        "`dmesg` on that machine shows whether it was. If so, run fewer trials at once with $fewer_at_once.",
    ),
)
"""What the messages of Slurm and of the shell mean."""

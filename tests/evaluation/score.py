"""A user's scoring script. `model.txt` holds a true mean, or a way to misbehave and the seed it starts at."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

path, seed = sys.argv[1], int(sys.argv[2])
with open(f"{path}.calls", "a") as log:
    log.write(f"{seed}\n")
with open(os.path.join(path, "model.txt")) as file:
    mean, *quirk = file.read().split()
fault, from_seed = [*quirk, 0, 0][:2]

if fault and seed >= int(from_seed):
    if fault == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        with open(os.environ.get("PIDS", f"{path}.pids"), "w") as file:
            file.write(f"{os.getppid()} {os.getpid()} {child.pid}")
        time.sleep(600)
    elif fault == "flood":
        for stream in (sys.stdout, sys.stderr):
            stream.write(("chatter " * 1000 + "\n") * 2000)
    elif fault == "vanish":
        shutil.rmtree(path)
    elif fault in ("overwrite", "log"):
        with open(os.path.join(path, "model.txt" if fault == "overwrite" else f"{seed}.log"), "w") as file:
            file.write("-5")
    elif fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "raise":
        sys.exit("no licence")
    else:
        print(fault)
        sys.exit()

hard_seed = random.Random(seed).gauss(0, 20)
print("loading...")
print(float(mean) + hard_seed + random.Random(f"{mean} {seed}").gauss(0, 1))

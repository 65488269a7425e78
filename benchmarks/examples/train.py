"""Trains a script's config briefly. Usage: train.py FOLDER STAGE SCRIPT [ARGUMENT...]"""

import sys

from hijack import config_of, short_tuner

if __name__ == "__main__":
    folder, stage, *command = sys.argv[1:]
    if errors := short_tuner(*config_of(command, int(stage)), folder).fit().errors:
        raise errors[0]

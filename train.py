"""Run `python train.py --help` for the options."""

from faceuq.cli.scripts import train

if __name__ == "__main__":
    train()

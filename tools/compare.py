"""Train models under one budget and score them on the same scenes: python tools/compare.py [--minutes M]"""

from sparse_convonet import cli
from sparse_convonet.cli.compare import compare

if __name__ == "__main__":
    cli.run(compare)

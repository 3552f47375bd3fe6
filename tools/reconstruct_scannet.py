"""Reconstruct and score scenes, or a generated room if none is given: python tools/reconstruct_scannet.py [PATH]"""

from sparse_convonet import cli

if __name__ == "__main__":
    cli.run(cli.reconstruct_scannet)

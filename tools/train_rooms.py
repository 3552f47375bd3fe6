"""Train on generated rooms: python tools/train_rooms.py --cfg configs/sparse_vol.yaml"""

from sparse_convonet import cli

if __name__ == "__main__":
    cli.run(cli.train)

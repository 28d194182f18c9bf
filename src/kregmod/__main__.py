import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:  # or a file in the tree at hand could stand in for a library
        del sys.path[0]
    from kregmod.cli import run

    run()

"""Fit a memory-mapped file of bytes, and watch the memory that no file backs. Linux only.

python bench/pca_memmap.py [--gigabytes 10] [--columns 784] [--folder FOLDER]
"""

import argparse
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import pcacore
from data import generated_matrix

MOST_BYTES = 1e9


def anonymous_bytes() -> int:
    """Return this process's resident memory, less its mapped files."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0])


def main() -> int:
    """Write the file, fit it, and return 1 if the answer is wrong or took too much memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=10)
    parser.add_argument("--columns", type=int, default=784)
    parser.add_argument("--folder", help="where to put the file (default: the temporary folder)")
    options = parser.parse_args()
    # Copies of one block have its covariance, so the answer is known.
    block = generated_matrix(max(100, 10**7 // options.columns), options.columns, "uint8")
    copies = round(options.gigabytes * 1e9 / block.nbytes)
    expected = np.linalg.svd(block - block.mean(axis=0), compute_uv=False)[:50] * copies**0.5
    with tempfile.NamedTemporaryFile(dir=options.folder) as file:
        for _ in range(copies):
            file.write(block.data)
        file.flush()
        rows = np.memmap(file.name, np.uint8, "r", shape=(copies * len(block), options.columns))
        model, peak, start = pcacore.PCA(len(expected)), 0, time.perf_counter()
        fitting = threading.Thread(target=model.fit, args=(rows,))
        fitting.start()
        while fitting.is_alive():
            peak = max(peak, anonymous_bytes())
            fitting.join(0.01)
        seconds = time.perf_counter() - start
    error = np.abs(model.singular_values_ / expected - 1).max()
    print(f"{rows.shape[0]}x{rows.shape[1]} uint8, {rows.nbytes / 1e9:.1f} GB: {seconds:.1f} s")
    print(f"peak anonymous memory {peak / 1e6:.0f} MB; singular values within {error:.0e}")
    return int(peak > MOST_BYTES or error > 1e-8)


if __name__ == "__main__":
    sys.exit(main())

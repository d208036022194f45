import subprocess
import sys

# Blocks below the mmap threshold come from the heap. Those that remain keep it from shrinking by itself.
FRAGMENTATION_SOURCE = """
import psutil
from facestream.service.capture.heap_trimmer import HeapTrimmer

def get_anonymous_bytes():
    memory_info = psutil.Process().memory_info()
    return memory_info.rss - memory_info.shared

blocks = [bytes([index % 255 + 1]) * 100_000 for index in range(500)][::10]
initial_bytes = get_anonymous_bytes()
HeapTrimmer().trim_if_due(0)
print(initial_bytes - get_anonymous_bytes())
"""


def test_trim_releases_the_free_pages_between_live_blocks():
    released_bytes = int(subprocess.check_output([sys.executable, "-c", FRAGMENTATION_SOURCE]))
    assert released_bytes > 20_000_000

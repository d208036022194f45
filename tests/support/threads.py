"""Keeping a library's effect on the calling thread out of later tests."""

import functools
from concurrent.futures import ThreadPoolExecutor


def run_in_new_thread(function):
    """Decorate a function that may call libx265.

    That encoder can leave its thread's x87 registers in MMX state, in which LAPACK computes NaN.
    """

    @functools.wraps(function)
    def wrapper(*arguments, **options):
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function, *arguments, **options).result()

    return wrapper

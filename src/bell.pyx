"""A short wait with the thread awake, since waking one takes longer than many tasks do.

It does not yield the CPU, which on a busy machine would lose a whole time slice.
"""

from simd cimport relax

cdef enum:
    PATIENCE = 8000  # turns, which take a few tenths of a millisecond at most
    COURTESY = 100


cdef class Bell:
    """It is only a hint: a listener may miss a ring, or hear one that is meant for another."""

    cdef volatile size_t rings

    def ring(self):
        self.rings += 1

    def listen(self):
        """Return at the next ring, or soon without one."""
        cdef size_t heard = self.rings
        with nogil:
            for _ in range(PATIENCE):
                if self.rings != heard:
                    break
                relax()
            # Asking for the GIL before the ringer has let go of it would mean sleeping after all.
            for _ in range(COURTESY):
                relax()

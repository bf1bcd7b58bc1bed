"""A short wait with the thread awake, since waking one takes longer than many tasks do."""

# The system's call to let another thread have this CPU, which meson.build names.
cdef extern int give_way() noexcept nogil

cdef enum:
    PATIENCE = 300  # turns, which take a few tenths of a millisecond in all
    COURTESY = 5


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
                give_way()
            # Asking for the GIL before the ringer has let go of it would mean sleeping after all.
            for _ in range(COURTESY):
                give_way()

"""Reads what a chat writes to its terminal."""

import os
import threading

from harness import eventually


def watch_screen(keyboard, until):
    """Gives the bytes so far, which grow until that text, and a function that waits for a text."""
    screen = bytearray()

    def watch():
        while until.encode() not in screen:
            screen.extend(os.read(keyboard, 4096))

    def shown(text):
        eventually(lambda: text.encode() in screen, lambda: screen)

    threading.Thread(target=watch, daemon=True).start()
    return screen, shown

"""A window of its own for each env, so that closing one leaves the others alone."""

import os
import weakref

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

NO_DISPLAY = "There is no display, so the window would be invisible."

_windows: "weakref.WeakSet[Window]" = weakref.WeakSet()


def has_display() -> bool:
    """False when SDL fell back to an invisible driver that nobody asked for."""
    pygame.display.init()
    driver = pygame.display.get_driver()
    return driver not in ("offscreen", "dummy") or os.environ.get("SDL_VIDEODRIVER") == driver


class Window:
    def __init__(self, title: str) -> None:
        self.dismissed = False  # the user closed it
        self._title = title
        self._native: pygame.Window | None = None
        self._clock = pygame.time.Clock()
        _windows.add(self)

    def show(self, picture: pygame.Surface) -> None:
        if self.dismissed:
            return
        if self._native is None:
            pygame.display.init()
            self._native = pygame.Window(self._title, picture.size)
            pygame.register_quit(self._forget)
        self._native.get_surface().blit(picture, (0, 0))
        self._native.flip()

    def keys_pressed(self) -> list[int]:
        """Handle pending events, and return the keys pressed since the last call, in order."""
        events = pygame.event.get() if pygame.display.get_init() else []
        for event in events:
            if event.type in (pygame.WINDOWCLOSE, pygame.QUIT):
                for window in _windows:  # all windows share one event queue
                    if event.type == pygame.QUIT or window._native is event.window:
                        window.dismissed = True
                        window.close()
        return [event.key for event in events if event.type == pygame.KEYDOWN]

    def tick(self, fps: float) -> None:
        if not self.dismissed:
            self._clock.tick(fps)

    def close(self) -> None:
        if self._native is not None:
            self._native.destroy()
        self._forget()

    def _forget(self) -> None:
        # Gymnasium's own envs call pygame.quit() when they close, which frees every window.
        self._native = None

"""A game as a picture. Needs no display."""

import functools
import math
import os
import re

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

from snake_env.codes import (
    COLUMN_STEP,
    HIT_BODY,
    HIT_WALL,
    NO_CELL,
    ROW_STEP,
    STARVED,
    WON,
    Array,
)
from snake_env.games import Games

BOARD_PIXELS, MIN_WIDTH, BAR_HEIGHT = 400, 320, 32
BACKGROUND, TEXT, FAINT_TEXT = (15, 20, 30), (232, 237, 245), (140, 152, 172)
FLOORS, WALL_COLOUR = ((22, 30, 45), (33, 42, 60)), (62, 76, 104)
HEAD_COLOUR, TAIL_COLOUR = (134, 239, 140), (20, 140, 150)
FRUIT_COLOUR, CRASH_COLOUR, WIN_COLOUR = (248, 92, 92), (255, 150, 60), (250, 214, 80)
ENDINGS = {
    WON: ("Board filled!", WIN_COLOUR),
    HIT_WALL: ("Hit a wall", CRASH_COLOUR),
    HIT_BODY: ("Hit itself", CRASH_COLOUR),
    STARVED: ("Starved", CRASH_COLOUR),
}

Colour = tuple[int, int, int]


def draw(games: Games, index: int) -> pygame.Surface:
    game, links = games.state.games[index], games.state.links[index]
    # The largest board sets the picture's size, so that a video or a window keeps one shape.
    rows, columns = games.boards.shape
    scale = max(4, BOARD_PIXELS // max(rows, columns) // 2 * 2)  # even, as video codecs want
    width, height = columns * scale, rows * scale
    walls = games.board_of(index).walls
    scale = int(min(height // walls.shape[0], width // walls.shape[1]))
    board = _empty_board(walls.tobytes(), walls.shape[1], scale).copy()

    def centre(cell: int) -> pygame.Vector2:
        return pygame.Vector2(cell % columns + 0.5, cell // columns + 0.5) * scale

    if game["food"] != NO_CELL:
        _draw_fruit(board, centre(game["food"]), scale)
    cells = [int(game["tail"])]
    offsets = games.state.rules["offsets"][0].tolist()
    for _ in range(game["length"] - 1):
        cells.append(cells[-1] + offsets[links[cells[-1]]])
    _draw_body(board, [centre(cell) for cell in cells], scale)
    crashed = game["outcome"] in (HIT_WALL, HIT_BODY)
    facing = game["crash_direction" if crashed else "heading"]
    ahead = pygame.Vector2(COLUMN_STEP[facing], ROW_STEP[facing]) * scale
    _draw_head(board, centre(game["head"]), ahead)
    if crashed:
        _draw_crash(board, centre(game["head"]) + 0.7 * ahead, scale)

    picture = pygame.Surface((max(width, MIN_WIDTH), height + BAR_HEIGHT))
    picture.fill(BACKGROUND)
    picture.blit(
        board, ((picture.width - board.width) // 2, BAR_HEIGHT + (height - board.height) // 2)
    )
    middle = BAR_HEIGHT // 2 + 1
    write(picture, f"Fruits {game['fruits']}", TEXT, midleft=(10, middle))
    write(picture, f"Step {game['steps']}", FAINT_TEXT, midright=(picture.width - 10, middle))
    if game["outcome"] in ENDINGS:
        write(picture, *ENDINGS[game["outcome"]], center=(picture.width // 2, middle))
    return picture


def write(
    surface: pygame.Surface, text: str, colour: Colour, size: int = 24, **anchor: tuple[int, int]
) -> None:
    # Digit by digit, since numbers change with every frame and rendering text is slow.
    labels = [_label(piece, colour, size) for piece in re.findall(r"\d|\D+", text) or [""]]
    place = pygame.Rect(0, 0, sum(label.width for label in labels), labels[0].height)
    place = place.move_to(**anchor)
    for label in labels:
        surface.blit(label, place)
        place.left += label.width


def tile(pictures: list[pygame.Surface], across: int) -> pygame.Surface:
    width, height = pictures[0].size
    sheet = pygame.Surface((width * across, height * math.ceil(len(pictures) / across)))
    for index, picture in enumerate(pictures):
        sheet.blit(picture, (index % across * width, index // across * height))
    return sheet if across <= 2 else pygame.transform.smoothscale_by(sheet, 2 / across)


def to_array(picture: pygame.Surface) -> Array:
    pixels = np.empty((picture.height, picture.width, 3), np.uint8)
    pygame.image.frombuffer(pixels.data, picture.size, "RGB").blit(picture, (0, 0))
    return pixels


@functools.lru_cache(maxsize=512)
def _label(text: str, colour: Colour, size: int) -> pygame.Surface:
    # A kept Font would crash once another env has called pygame.quit(); a kept Surface does not.
    pygame.font.init()
    return pygame.font.Font(None, size).render(text, True, colour)


@functools.lru_cache(maxsize=8)
def _empty_board(wall_bytes: bytes, columns: int, scale: int) -> pygame.Surface:
    walls = np.frombuffer(wall_bytes, bool).reshape(-1, columns)
    colours = np.array(FLOORS, np.uint8)[np.indices(walls.shape).sum(axis=0) % 2]
    colours[walls] = WALL_COLOUR
    return pygame.transform.scale_by(pygame.surfarray.make_surface(colours.swapaxes(0, 1)), scale)


def _draw_fruit(board: pygame.Surface, centre: pygame.Vector2, scale: int) -> None:
    pygame.draw.aacircle(board, FRUIT_COLOUR, centre, 0.33 * scale)
    pygame.draw.aacircle(board, HEAD_COLOUR, centre + (0.12 * scale, -0.32 * scale), 0.1 * scale)  # noqa: RUF005


def _draw_body(board: pygame.Surface, centres: list[pygame.Vector2], scale: int) -> None:
    half = max(1, round(0.35 * scale))
    squares = [pygame.Rect(x - half, y - half, 2 * half, 2 * half) for x, y in centres]
    for index in range(1, len(squares)):
        colour = pygame.Color(TAIL_COLOUR).lerp(HEAD_COLOUR, index / len(squares))
        link = squares[index - 1].union(squares[index])
        pygame.draw.rect(board, colour, link, border_radius=half * 3 // 4)


def _draw_head(board: pygame.Surface, centre: pygame.Vector2, ahead: pygame.Vector2) -> None:
    scale = ahead.length()
    pygame.draw.aacircle(board, HEAD_COLOUR, centre, 0.44 * scale)
    for side in (90, -90):
        eye = centre + 0.13 * ahead + 0.2 * ahead.rotate(side)
        pygame.draw.aacircle(board, "white", eye, 0.13 * scale)
        pygame.draw.aacircle(board, BACKGROUND, eye + 0.045 * ahead, 0.075 * scale)


def _draw_crash(board: pygame.Surface, centre: pygame.Vector2, scale: int) -> None:
    for colour, size in ((CRASH_COLOUR, 0.5), (WIN_COLOUR, 0.28)):
        spike = pygame.Vector2(size * max(scale, 16), 0)
        star = [centre + spike.rotate(22.5 * point) / (1 + point % 2) for point in range(16)]
        pygame.draw.polygon(board, colour, star)

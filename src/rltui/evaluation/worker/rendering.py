"""Plays one episode and renders each step."""

from __future__ import annotations

import base64
import contextlib
import io
import math
import zlib
from typing import Any, Iterator

import numpy as np

from .agent import Agent
from .failure import Failed, describe
from .rollout import Rollout

_LONGEST_SIDE = 800
_LONGEST_TEXT = 20_000
_MODES = ("rgb_array", "ansi")
_ADVICE = "It needs a render() that returns an RGB array or text."


def watch(agent: Agent, seed: int, max_steps: int) -> Iterator[dict[str, Any]]:
    env = agent.create_env()
    try:
        renderer = _Renderer(env)
        rollout = Rollout(agent, env, seed, max_steps, None)
        while True:
            progress = {"step": rollout.steps, "score": rollout.score or 0.0}
            yield {"event": "frame", **progress, "fps": renderer.fps, **renderer.render()}
            if rollout.over:
                break
            rollout.advance(agent.act([rollout.state])[0])
        yield rollout.event()
    finally:
        with contextlib.suppress(Exception):
            env.close()


class _Renderer:
    def __init__(self, env: Any) -> None:
        self.env = env
        inner = getattr(env, "unwrapped", env)
        metadata = getattr(env, "metadata", None) or {}
        self.fps = float(metadata.get("render_fps") or metadata.get("video.frames_per_second") or 30)
        offered = metadata.get("render_modes") or metadata.get("render.modes") or ()
        mode = next((mode for mode in _MODES if mode in offered), None)
        # Set afterwards, because a user's creator need not pass a render_mode on.
        self.arguments = {"mode": mode} if mode and not hasattr(inner, "render_mode") else {}
        if mode and not self.arguments:
            with contextlib.suppress(AttributeError):
                inner.render_mode = mode
        # RLlib's `make_multi_agent` draws its copies of an environment side by side.
        parts = getattr(inner, "envs", None)
        for part in parts if isinstance(parts, list) else ():
            if "rgb_array" in getattr(part, "metadata", {}).get("render_modes", ()):
                with contextlib.suppress(AttributeError):
                    part.unwrapped.render_mode = "rgb_array"
        self.checked = inner if mode is None else env  # gymnasium's checker rejects an undeclared rendering

    def render(self) -> dict[str, Any]:
        printed = io.StringIO()
        try:
            with contextlib.redirect_stdout(printed):
                picture = self.checked.render(**self.arguments)
        except NotImplementedError:
            picture = None
        except Exception as error:
            advice = "Install it." if "not installed" in str(error) else _ADVICE
            raise Failed("render", f"The environment cannot render: {describe(error)}.", advice) from error
        if isinstance(picture, io.StringIO):
            picture = picture.getvalue()
        if picture is None:
            picture = printed.getvalue()
        if isinstance(picture, str) and picture.strip():
            return {"text": picture[:_LONGEST_TEXT]}
        return _encoded(np.asarray(picture))


def _encoded(pixels: Any) -> dict[str, Any]:
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif" or not pixels.size:
        raise Failed("render", "The environment cannot render: it gave no picture and no text.", _ADVICE)
    pixels = np.atleast_3d(pixels)
    pixels = pixels[:, :, :3] if pixels.shape[2] >= 3 else pixels[:, :, :1].repeat(3, axis=2)
    if pixels.dtype.kind in "bf" and pixels.max() <= 1:
        pixels = pixels * 255
    stride = math.ceil(max(pixels.shape[:2]) / _LONGEST_SIDE)
    pixels = pixels[::stride, ::stride].clip(0, 255).astype(np.uint8)
    packed = base64.b64encode(zlib.compress(pixels.tobytes(), 1)).decode()
    return {"width": pixels.shape[1], "height": pixels.shape[0], "rgb": packed}

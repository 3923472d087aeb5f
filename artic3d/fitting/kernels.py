"""Numba twins of the fit's inner loop, for the CPU. Their torch forms are in `losses.image` and `matching`.

A view's vertices and pixels fit in the cache, so one pass a view beats a hundred passes over the whole batch.
"""

import numba
import numpy as np
from numpy import float32 as f32
from numpy import ndarray

from artic3d.render.zbuffer import DEPTH_TOLERANCE, corner_weights, draw
from artic3d.runtime.compiled import own_row, parallel, serial

INDEX_BITS = 11  # of a match's cost, which give way to the index of what was matched
ZOOM_SIZE, ZOOM_MARGIN, ZOOM_SPREAD = 48, 0.06, 2.2  # pixels; half-sides of the crop; the part's standard deviations
OUTLINE_KNEE, TOKEN_KNEE = 0.03, 0.06  # in half-sides of the crop
BEYOND = 0.3  # of the distance past the crop's edge, which counts as outside the mask unless that edge is unknown


@serial
def _project(rest: ndarray, bones: ndarray, weights: ndarray, moves: ndarray, lens: ndarray) -> ndarray:
    """(7, V): each vertex in the crop; in the camera's axes; and its 1 / nearness."""
    points = np.empty((7, rest.shape[1]), f32)
    for v in range(rest.shape[1]):
        x, y, z, px, py, pz = rest[0, v], rest[1, v], rest[2, v], f32(0), f32(0), f32(0)
        for k in range(bones.shape[1]):
            w, b = weights[v, k], np.uint32(bones[v, k])
            if w > 0:
                px += w * (moves[b, 0, 0] * x + moves[b, 0, 1] * y + moves[b, 0, 2] * z + moves[b, 0, 3])
                py += w * (moves[b, 1, 0] * x + moves[b, 1, 1] * y + moves[b, 1, 2] * z + moves[b, 1, 3])
                pz += w * (moves[b, 2, 0] * x + moves[b, 2, 1] * y + moves[b, 2, 2] * z + moves[b, 2, 3])
        shrink = f32(1) / max(f32(1) + lens[0] * pz, f32(0.1))
        scale = lens[1] * shrink
        points[0, v], points[1, v], points[2, v] = lens[2] + scale * px, lens[3] + scale * py, scale * pz
        points[3, v], points[4, v], points[5, v], points[6, v] = px, py, pz, shrink
    return points


@serial
def _render(points: ndarray, faces: ndarray, x: float, y: float, reach: float, size: int) -> tuple[ndarray, ...]:
    """The square of the crop with this centre and half-side: the vertices in its pixels, its faces and its depths."""
    pixels, scale, middle = np.empty((3, points.shape[1]), f32), f32(size / 2 / reach), f32(size / 2)
    for v in range(points.shape[1]):
        pixels[0, v] = (points[0, v] - f32(x)) * scale + middle
        pixels[1, v] = (points[1, v] - f32(y)) * scale + middle
        pixels[2, v] = points[2, v] * scale
    face, depth = np.empty((size, size), np.int32), np.empty((size, size), f32)
    draw(pixels, faces, face, depth)
    return pixels, face, depth


@serial
def _bilinear(image: ndarray, x: float, y: float) -> tuple[float, float, float]:
    """The value at a point of the crop, and its slopes. Past the edge, the last pixel repeats."""
    last, half = f32(len(image) - 1), f32(len(image) / 2)
    u, v = (x + f32(1)) * half - f32(0.5), (y + f32(1)) * half - f32(0.5)
    across, down = half * (0 < u < last), half * (0 < v < last)
    u, v = min(u, last) if u > 0 else f32(0), min(v, last) if v > 0 else f32(0)
    column, row = min(int(u), len(image) - 2), min(int(v), len(image) - 2)
    u, v = u - f32(column), v - f32(row)
    a, b, c, d = image[row, column], image[row, column + 1], image[row + 1, column], image[row + 1, column + 1]
    top, bottom = a + u * (b - a), c + u * (d - c)
    return top + v * (bottom - top), across * (b - a + v * (d - c - b + a)), down * (bottom - top)


@serial
def _mismatch(pixels: ndarray, faces: ndarray, face: ndarray, wanted: ndarray, gain: float, pulls: ndarray) -> f32:
    """The weighted squared error against (2, S, S) targets and weights, with `_Moving`'s gradient times the gain."""
    size, total = len(face), f32(0)
    for y in range(size):
        for x in range(size):
            total += wanted[1, y, x] * (f32(face[y, x] >= 0) - wanted[0, y, x]) ** 2
    for axis in range(2):
        for y in range(size - axis):
            for x in range(size - 1 + axis):
                ny, nx = y + axis, x + 1 - axis
                covered = face[y, x] >= 0
                if covered == (face[ny, nx] >= 0):
                    continue
                force = wanted[1, y, x] * (covered - wanted[0, y, x])
                force += wanted[1, ny, nx] * (1 - covered - wanted[0, ny, nx])
                row, column = (y, x) if covered else (ny, nx)
                a, b, c = faces[face[row, column], 0], faces[face[row, column], 1], faces[face[row, column], 2]
                wa, wb, wc = corner_weights(pixels, a, b, c, f32(column + 0.5), f32(row + 0.5))
                force *= gain if covered else -gain
                pulls[axis, a] += force * wa
                pulls[axis, b] += force * wb
                pulls[axis, c] += force * wc
    return total


@serial
def _pull(
    points: ndarray, vertices: ndarray, goals: ndarray, shares: ndarray, bend: float, gain: float, pulls: ndarray
) -> f32:
    total, knee = f32(0), f32(bend)
    for q, v in enumerate(vertices):
        dx, dy = points[0, v] - goals[0, q], points[1, v] - goals[1, q]
        root = np.sqrt(dx * dx + dy * dy + knee * knee)
        total += shares[q] * (root - knee)
        force = f32(2 * gain) * knee * shares[q] / root
        pulls[0, v] += force * dx
        pulls[1, v] += force * dy
    return 2 * knee * total


@serial
def _outside(points: ndarray, vertices: ndarray, distances: ndarray, knee: float, gain: float, pulls: ndarray) -> float:
    total, share = 0.0, 2 * knee / len(vertices)
    for v in vertices:
        x, y = points[0, v], points[1, v]
        distance, dx, dy = _bilinear(distances, x, y)
        if distance > 0:
            distance += BEYOND * (max(abs(x) - 1, 0) + max(abs(y) - 1, 0))
            dx, dy = dx + BEYOND * ((x > 1) * 1 - (x < -1)), dy + BEYOND * ((y > 1) * 1 - (y < -1))
            root = np.sqrt(distance * distance + knee * knee)
            total += root - knee
            pulls[0, v] += gain * share * distance / root * dx
            pulls[1, v] += gain * share * distance / root * dy
    return share * total


@serial
def _zoomed(points: ndarray, faces: ndarray, member: ndarray, wanted: ndarray, gain: float, pulls: ndarray) -> float:
    total = x = y = xx = yy = 0.0
    for v, share in enumerate(member):
        px, py = points[0, v], points[1, v]
        total, x, y, xx, yy = total + share, x + share * px, y + share * py, xx + share * px * px, yy + share * py * py
    total = max(total, 1e-12)
    x, y = x / total, y / total
    reach = ZOOM_MARGIN + ZOOM_SPREAD * np.sqrt(max(xx / total - x * x, yy / total - y * y, 0))
    window = np.empty((2, ZOOM_SIZE, ZOOM_SIZE), f32)
    for channel in range(2):
        image = wanted[channel]
        for row in range(ZOOM_SIZE):
            for column in range(ZOOM_SIZE):
                across, down = (2 * column + 1) / ZOOM_SIZE - 1, (2 * row + 1) / ZOOM_SIZE - 1
                window[channel, row, column] = _bilinear(image, f32(x + reach * across), f32(y + reach * down))[0]
    pixels, face, _ = _render(points, faces, x, y, reach, ZOOM_SIZE)
    gain /= ZOOM_SIZE**2
    return gain * float(_mismatch(pixels, faces, face, window, gain * ZOOM_SIZE / 2 / reach, pulls))


@parallel
def image_terms(
    rest: ndarray,
    transforms: ndarray,
    lens: ndarray,
    bones: ndarray,
    weights: ndarray,
    faces: ndarray,
    photos: ndarray,
    wanted: ndarray,
    sharp: ndarray,
    distances: ndarray,
    members: ndarray,
    parts: ndarray,
    vertices: ndarray,
    contour_vertices: ndarray,
    contour_points: ndarray,
    contour_shares: ndarray,
    token_vertices: ndarray,
    token_points: ndarray,
    token_shares: ndarray,
    gains: ndarray,
    terms: ndarray,
    by_rest: ndarray,
    by_transform: ndarray,
    by_lens: ndarray,
) -> None:
    """With their gradients. `by_rest` is empty if it is not wanted."""
    for m in numba.prange(len(lens)):
        own, size, pose = own_row(rest, m), wanted.shape[-1], transforms[m]
        points = _project(own, bones, weights, pose, lens[m])
        pulls = np.zeros((2, own.shape[1]), f32)
        if gains[0]:
            pixels, face, _ = _render(points, faces, 0.0, 0.0, 1.0, size)
            terms[0, m] = gains[0] * _mismatch(pixels, faces, face, wanted[photos[m]], gains[0] * size / 2, pulls)
        if gains[1]:
            terms[1, m] = _zoomed(points, faces, members[parts[m]], sharp[photos[m]], gains[1], pulls)
        if gains[2]:
            terms[2, m] = gains[2] * (
                _outside(points, vertices, distances[photos[m], 0], OUTLINE_KNEE, gains[2], pulls)
                + _pull(
                    points, contour_vertices[m], contour_points[m], contour_shares[m], OUTLINE_KNEE, gains[2], pulls
                )
            )
        terms[3, m] = gains[3] * _pull(
            points, token_vertices[m], token_points[m], token_shares[m], TOKEN_KNEE, gains[3], pulls
        )

        by_pose = by_transform[m]
        for v in range(own.shape[1]):
            gx, gy, shrink = pulls[0, v], pulls[1, v], points[6, v]
            if gx == 0 and gy == 0:
                continue
            scale, outward = lens[m, 1] * shrink, gx * points[3, v] + gy * points[4, v]
            by_nearness = -outward * scale * shrink * f32(shrink < 9.999)
            by_lens[m, 0] += by_nearness * points[5, v]
            by_lens[m, 1] += outward * shrink
            by_lens[m, 2] += gx
            by_lens[m, 3] += gy
            for k in range(bones.shape[1]):
                w, b = weights[v, k], np.uint32(bones[v, k])
                if w > 0:
                    px, py, pz = w * gx * scale, w * gy * scale, w * by_nearness * lens[m, 0]
                    for j in range(4):
                        place = own[j, v] if j < 3 else f32(1)
                        by_pose[b, 0, j] += px * place
                        by_pose[b, 1, j] += py * place
                        by_pose[b, 2, j] += pz * place
                    for j in range(3 if len(by_rest) else 0):
                        by_rest[m, j, v] += px * pose[b, 0, j] + py * pose[b, 1, j] + pz * pose[b, 2, j]


@parallel
def sightings(
    rest: ndarray,
    transforms: ndarray,
    lens: ndarray,
    bones: ndarray,
    weights: ndarray,
    faces: ndarray,
    vertices: ndarray,
    tripods: ndarray,
    size: int,
    out: ndarray,
) -> None:
    for m in numba.prange(len(lens)):
        points = _project(own_row(rest, m), bones, weights, transforms[m], lens[m])
        pixels, _, depth = _render(points, faces, 0.0, 0.0, 1.0, size)
        for k, v in enumerate(vertices):
            a, b, c = tripods[0, v], tripods[1, v], tripods[2, v]
            ux, uy, uz = pixels[0, b] - pixels[0, a], pixels[1, b] - pixels[1, a], pixels[2, b] - pixels[2, a]
            vx, vy, vz = pixels[0, c] - pixels[0, a], pixels[1, c] - pixels[1, a], pixels[2, c] - pixels[2, a]
            nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            x, y = pixels[0, v], pixels[1, v]
            out[m, 0, k], out[m, 1, k] = points[0, v], points[1, v]
            out[m, 2, k] = -nz / np.sqrt(nx * nx + ny * ny + nz * nz + f32(1e-12))
            out[m, 3, k] = 0 <= x < size and 0 <= y < size and pixels[2, v] <= depth[int(y), int(x)] + DEPTH_TOLERANCE


@parallel
def cheapest(
    costs: ndarray, photos: ndarray, theirs: ndarray, ours: ndarray, by_token: ndarray, by_vertex: ndarray
) -> None:
    """No cost is negative, so its bits sort as it does; with the index in the lowest, one minimum, which
    the CPU takes eight at a time, finds both."""
    tokens, count, high = theirs.shape[2], ours.shape[2], np.int32(-(2**INDEX_BITS))
    for m in numba.prange(len(photos)):
        line, xs, ys, extra = np.empty(count, f32), ours[m, 0], ours[m, 1], ours[m, 2]
        bits, best = line.view(np.int32), by_vertex[m]
        best[:] = 2**31 - 1
        for t in range(tokens):
            table, x, y = costs[photos[m], t], theirs[m, 0, t], theirs[m, 1, t]
            for k in range(count):
                dx, dy = xs[k] - x, ys[k] - y
                line[k] = abs(table[k] + extra[k] + dx * dx + dy * dy)
            least = np.int32(2**31 - 1)
            for k in range(count):
                cost = np.int32(bits[k] & high)
                least = min(least, np.int32(cost | np.int32(k)))
                best[k] = min(best[k], np.int32(cost | np.int32(t)))
            by_token[m, t] = least

"""The physics of an arm: two unit point masses on massless rods of length 1, with ball joints.

Y is up. Each joint takes torques about the X and Z axes. The rods' tensions come from the two
constraints on their lengths, and a step is semi-implicit Euler with the drift projected out.
`joints` and `velocities` are [2, 3]: the elbow, then the hand, with the shoulder at the origin.
"""

import numpy as np

from mrl.kernels.jit import njit

GRAVITY, DRAG = 9.8, 1.5
SHOULDER_TORQUE, ELBOW_TORQUE = 40.0, 15.0
SECONDS_PER_STEP, SUBSTEPS = 0.05, 10
# The target is a ball on a horizontal circle of radius ORBIT, at DEPTH below the shoulder. Its
# speed is in radians per second.
ORBIT, DEPTH, TARGET_RADIUS, MAX_TARGET_SPEED = 1.4, 0.9, 0.3, 1.0
REWARD = 0.04
OBSERVATION_SIZE = 33

Vector = tuple[float, float, float]


@njit
def row(array: np.ndarray, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@njit
def plus(a: Vector, scale: float, b: Vector) -> Vector:
    """Returns a + scale * b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@njit
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit
def unit(a: Vector) -> Vector:
    return plus((0.0, 0.0, 0.0), 1 / np.sqrt(dot(a, a)), a)


@njit
def constrain(upper: Vector, lower: Vector, elbow: Vector, hand: Vector) -> tuple[Vector, Vector]:
    """Returns the elbow's and hand's velocities after the impulses that keep the rods' lengths.

    Args:
        upper: The unit vector from the shoulder to the elbow.
        lower: The unit vector from the elbow to the hand.
        elbow: The elbow's unconstrained velocity.
        hand: The hand's unconstrained velocity.
    """
    bend, stretch = dot(upper, lower), (dot(upper, elbow), dot(lower, plus(hand, -1.0, elbow)))
    first = (2 * stretch[0] + bend * stretch[1]) / (2 - bend * bend)
    second = (bend * stretch[0] + stretch[1]) / (2 - bend * bend)
    return plus(plus(elbow, -first, upper), second, lower), plus(hand, -second, lower)


@njit
def swing(
    joints: np.ndarray, velocities: np.ndarray, action: np.ndarray, drag: float, dt: float
) -> None:
    """Advances one arm in place by `dt` seconds, under the four torques of `action`."""
    upper, lower = row(joints, 0), plus(row(joints, 1), -1.0, row(joints, 0))
    shoulder = SHOULDER_TORQUE * action[0], 0.0, SHOULDER_TORQUE * action[1]
    bend = ELBOW_TORQUE * action[2], 0.0, ELBOW_TORQUE * action[3]
    # A torque on a rod acts as a pair of forces at its ends. The elbow's torque also acts, with the
    # opposite sign, on the upper rod.
    on_hand = cross(bend, lower)
    on_elbow = plus(cross(plus(shoulder, -1.0, bend), upper), -1.0, on_hand)
    weight, elbow, hand = (0.0, -GRAVITY, 0.0), row(velocities, 0), row(velocities, 1)
    elbow = plus(elbow, dt, plus(plus(on_elbow, 1.0, weight), -drag, elbow))
    hand = plus(hand, dt, plus(plus(on_hand, 1.0, weight), -drag, hand))
    elbow, hand = constrain(upper, lower, elbow, hand)
    upper, lower = unit(plus(upper, dt, elbow)), unit(plus(lower, dt, plus(hand, -1.0, elbow)))
    for axis in range(3):
        joints[0, axis], joints[1, axis] = upper[axis], upper[axis] + lower[axis]
        velocities[0, axis], velocities[1, axis] = elbow[axis], hand[axis]


@njit
def target(angle: float) -> Vector:
    """Returns the centre of the target at `angle` radians along its circle."""
    return ORBIT * np.cos(angle), -DEPTH, ORBIT * np.sin(angle)


@njit
def step(arms: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
    """Advances N arms in place under `actions` [N, 4] in [-1, 1], and fills `rewards` [N]."""
    for i in range(len(arms)):
        arm = arms[i]
        for _ in range(SUBSTEPS):
            swing(arm.joints, arm.velocities, actions[i], DRAG, SECONDS_PER_STEP / SUBSTEPS)
        arm.angle += arm.speed * SECONDS_PER_STEP
        miss = plus(target(arm.angle), -1.0, row(arm.joints, 1))
        rewards[i] = REWARD if dot(miss, miss) <= TARGET_RADIUS**2 else 0.0


@njit
def observe(arms: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [N, 33] with eleven 3-vectors for each arm.

    The vectors are the elbow, the lower rod and the hand; the elbow's and the hand's velocity; each
    rod's angular velocity; the target and its velocity; and the target's offset from the elbow and
    from the hand. Linear velocities are scaled by 1/2, and angular velocities by 1/4.
    """
    for i in range(len(arms)):
        arm, zero = arms[i], (0.0, 0.0, 0.0)
        elbow, hand, goal = row(arm.joints, 0), row(arm.joints, 1), target(arm.angle)
        lower, swinging = plus(hand, -1.0, elbow), row(arm.velocities, 0)
        moving, drift = row(arm.velocities, 1), (-arm.speed * goal[2], 0.0, arm.speed * goal[0])
        vectors = (
            elbow,
            lower,
            hand,
            plus(zero, 0.5, swinging),
            plus(zero, 0.5, moving),
            plus(zero, 0.25, cross(elbow, swinging)),
            plus(zero, 0.25, cross(lower, plus(moving, -1.0, swinging))),
            goal,
            plus(zero, 0.5, drift),
            plus(goal, -1.0, elbow),
            plus(goal, -1.0, hand),
        )
        for index in range(len(vectors)):
            for axis in range(3):
                out[i, 3 * index + axis] = vectors[index][axis]

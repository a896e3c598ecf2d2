"""The 23-joint body: Xsens segments, in a T-pose that faces +X with +Y to its left."""

import numpy as np

# Name, parent, and offset from the parent in metres for an adult of about 1.73 m.
_JOINTS = (
    ("Pelvis", -1, (0.0, 0.0, 0.0)),
    ("L5", 0, (0.0, 0.0, 0.10)),
    ("L3", 1, (0.0, 0.0, 0.10)),
    ("T12", 2, (0.0, 0.0, 0.095)),
    ("T8", 3, (0.0, 0.0, 0.095)),
    ("Neck", 4, (0.0, 0.0, 0.135)),
    ("Head", 5, (0.0, 0.0, 0.10)),
    ("R_Shoulder", 4, (0.0, -0.03, 0.075)),
    ("R_UpperArm", 7, (0.0, -0.15, 0.0)),
    ("R_Forearm", 8, (0.0, -0.285, 0.0)),
    ("R_Hand", 9, (0.0, -0.255, 0.0)),
    ("L_Shoulder", 4, (0.0, 0.03, 0.075)),
    ("L_UpperArm", 11, (0.0, 0.15, 0.0)),
    ("L_Forearm", 12, (0.0, 0.285, 0.0)),
    ("L_Hand", 13, (0.0, 0.255, 0.0)),
    ("R_UpperLeg", 0, (0.0, -0.088, 0.0)),
    ("R_LowerLeg", 15, (0.0, 0.0, -0.41)),
    ("R_Foot", 16, (0.0, 0.0, -0.425)),
    ("R_Toe", 17, (0.125, 0.0, -0.045)),
    ("L_UpperLeg", 0, (0.0, 0.088, 0.0)),
    ("L_LowerLeg", 19, (0.0, 0.0, -0.41)),
    ("L_Foot", 20, (0.0, 0.0, -0.425)),
    ("L_Toe", 21, (0.125, 0.0, -0.045)),
)

NAMES = tuple(name for name, _, _ in _JOINTS)
PARENTS = tuple(parent for _, parent, _ in _JOINTS)
JOINTS = len(_JOINTS)
#: (23, 3) offsets of the standard body. Any other body has these directions and its own lengths.
OFFSETS = np.array([offset for _, _, offset in _JOINTS])
#: (23, 23). One where the column's bone lies on the way from the pelvis to the row's joint.
CHAINS = np.linalg.inv(np.eye(JOINTS) - (np.array(PARENTS)[:, None] == np.arange(JOINTS))) * (
    np.arange(JOINTS) > 0
)

PELVIS, HEAD, RIGHT_WRIST, LEFT_WRIST = 0, 6, 10, 14
#: (23, 23). As `CHAINS`, but from the head: minus one for the bones that lead back to the pelvis.
CHAINS_FROM_HEAD = CHAINS - CHAINS[HEAD]
#: The joints of the three points: head, left wrist, right wrist.
TRACKED = [HEAD, LEFT_WRIST, RIGHT_WRIST]
#: Ankles and toes.
FEET = [17, 18, 21, 22]
#: Both arms, from the collars to the hands.
ARMS = slice(7, 15)
#: Head, shoulders, elbows, wrists, hips, knees and ankles: the joints that every rig has.
COMMON = [6, 8, 9, 10, 12, 13, 14, 15, 16, 17, 19, 20, 21]
#: Each joint's counterpart on the other side.
MIRRORED = [*range(7), *range(11, 15), *range(7, 11), *range(19, 23), *range(15, 19)]

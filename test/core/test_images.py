import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from vehicle_keypoints.core.images import decode_image


def test_decoding_in_threads_leaves_a_programs_warnings_on():
    picture = cv2.imencode(".png", np.zeros((9, 9, 3), np.uint8))[1].tobytes()
    filters, interval_s = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as pool:
            shapes = {each.shape for each in pool.map(decode_image, [picture] * 3000)}
    finally:
        sys.setswitchinterval(interval_s)
    assert shapes == {(9, 9, 3)}
    assert warnings.filters == filters

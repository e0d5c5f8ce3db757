"""Runs the node as a process: its arguments, log, signals and exit status."""

import logging
import os
import signal
import sys

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.memory import keep_large_blocks, share_one_heap
from vehicle_keypoints.ros.node import VehicleKeypointsNode
from vehicle_keypoints.ros.worker import is_any_worker_running


class _ToRosLog(logging.Handler):
    def __init__(self, node: VehicleKeypointsNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy holds each line of source to one severity.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


def run(words: list[str]) -> None:
    """`words` are the command line, from the program's name on."""
    keep_large_blocks()
    share_one_heap()
    # rclpy's own handlers would shut ROS down under the worker, in the middle of a frame.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    node = _create_node(words)
    log = logging.getLogger("vehicle_keypoints")
    log.handlers, log.propagate = [_ToRosLog(node)], False
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    failure = None
    try:
        if node.parameters.configuration.node.autostart:
            node.start()
        while not signals:
            executor.spin_once()
    except InputError as error:
        failure = error
    node.release()
    is_stuck = is_any_worker_running()
    if is_stuck:
        node.get_logger().warning("Stopping while the back end is still busy")
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()
    if is_stuck:  # Python cannot finalise under a thread that is in C++.
        if failure:
            print(f"error: {failure}", file=sys.stderr, flush=True)
        os._exit(1 if failure else 0)
    if failure:
        raise failure


def _create_node(words: list[str]) -> VehicleKeypointsNode:
    try:
        if strays := remove_ros_args(words)[1:]:
            raise InputError(f"{strays[0]}: the node takes `--ros-args -p name:=value`")
        rclpy.init(args=words, signal_handler_options=SignalHandlerOptions.NO)
        return VehicleKeypointsNode()
    except RuntimeError as error:
        raise InputError(str(error)) from error

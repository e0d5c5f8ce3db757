"""The lifecycle node."""

from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from vehicle_keypoints.core.errors import InputError
from vehicle_keypoints.core.memory import release_memory
from vehicle_keypoints.messages.streams import Problem
from vehicle_keypoints.ros.diagnostics import Diagnostics, Report
from vehicle_keypoints.ros.parameters import Parameters
from vehicle_keypoints.ros.session import INACTIVE, Session

_TICK_S = 0.2


class VehicleKeypointsNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("vehicle_keypoints")
        self._session: Session | None = None
        self._refusal: Problem | None = None
        self.parameters = Parameters(self, self._apply_thresholds)
        self._diagnostics = Diagnostics(self)
        # A steady clock, since a paused simulation must not silence the diagnostics.
        self.create_timer(_TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state_safely, service.callback)

    def start(self) -> None:
        for trigger in (self.trigger_configure, self.trigger_activate):
            if trigger() != TransitionCallbackReturn.SUCCESS:
                raise InputError(self._refusal.text if self._refusal else "could not start")

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        self.parameters.declare()
        configuration = self.parameters.configuration
        try:
            self._session, self._refusal = Session(self, configuration), None
        except Exception as error:  # rclpy would swallow it without a word.
            self._refusal = Problem("configuration", str(error))
            return TransitionCallbackReturn.FAILURE
        self.parameters.is_locked = True
        for each in self._session.inputs.values():
            kind = "rectified, using P" if each.stream.is_rectified else "raw, using K and D"
            self.get_logger().info(
                f"Images from {' or '.join(each.image_topics)} are taken as {kind}"
            )
        if configuration.node.cameras and not configuration.node.merges:
            self.get_logger().warning("Without a target_frame, the cameras are not merged")
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        assert self._session
        try:
            self._session.set_active(True)
        except Exception as error:  # a bad QoS override, say
            self._refusal = Problem("configuration", str(error))
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        assert self._session
        self._session.set_active(False)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.release()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def release(self) -> None:
        if self._session:
            self._session.close()
            self._session, self.parameters.is_locked = None, False
            release_memory()

    def _change_state_safely(self, change_state: Any, request: Any, response: Any) -> Any:
        """rclpy ends the process when it is asked for a transition that the state lacks."""
        try:
            return change_state(request, response)
        except RuntimeError:
            self.get_logger().warning(f"Transition {request.transition.id} is not possible now")
            response.success = False
            return response

    def _apply_thresholds(self) -> None:
        if self._session:
            self._session.worker.thresholds = self.parameters.configuration.thresholds

    def _tick(self) -> None:
        session, cameras = self._session, self.parameters.configuration.cameras
        idle = {name: [self._refusal or INACTIVE] for name in cameras}
        problems = session.problems() if session else idle
        if self._diagnostics.is_due(problems):
            self._diagnostics.publish(
                {
                    name: session.report(name, found) if session else Report(found)
                    for name, found in problems.items()
                }
            )
        if session:
            session.maintain()

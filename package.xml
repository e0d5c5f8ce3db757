<?xml version="1.0"?>
<package format="3">
  <name>vehicle_keypoints</name>
  <version>0.1.0</version>
  <description>
    Vehicle keypoints, metric 3D poses and tracks from one camera.
    The code is Apache-2.0; the shipped weights are for research only.
  </description>
  <maintainer email="maintainers@example.org">vehicle_keypoints maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <license file="vehicle_keypoints/weights/MODEL_CARD.md">Research use only (shipped weights)</license>

  <exec_depend>rclpy</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <!-- bag.launch.py and rviz:=true also use ros2bag and rviz2, which a car need not have. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <!-- numba, onnx and the inference runtime come from pip or JetPack: see docs/install.md. -->

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

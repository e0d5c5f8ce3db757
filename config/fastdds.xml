<?xml version="1.0" encoding="UTF-8"?>
<!-- Room for large images. Set it for the camera's driver above all, since a sender's segment holds
     the frames in flight:  export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>50331648</segment_size>  <!-- eight frames of 1080p -->
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <!-- Between machines. Its buffers are the kernel's default: see net.core.rmem_default. -->
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <!-- When a new node's first announcements are missed, it waits for the next: 3 s by default. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>

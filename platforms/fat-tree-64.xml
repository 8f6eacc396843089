<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="fabric" routing="DijkstraCache">
    <prop id="prerun.wiring" value="1"/>
    <prop id="prerun.platform" value="{&quot;device&quot;:&quot;h100-80gb&quot;,&quot;gpus_per_node&quot;:8,&quot;nics_per_node&quot;:8,&quot;nic_bandwidth&quot;:&quot;400Gbps&quot;,&quot;transport&quot;:&quot;infiniband&quot;,&quot;topology&quot;:&quot;fat-tree&quot;,&quot;switch_ports&quot;:16,&quot;oversubscription&quot;:1,&quot;routing&quot;:&quot;adaptive&quot;,&quot;nodes&quot;:8,&quot;domain_gpus&quot;:8,&quot;scale_up&quot;:&quot;nvswitch&quot;,&quot;scale_up_bandwidth&quot;:&quot;450GB/s&quot;}"/>
    <prop id="prerun.router.node0.nic0" value="nic 0"/>
    <prop id="prerun.router.node0.nic1" value="nic 0"/>
    <prop id="prerun.router.node0.nic2" value="nic 0"/>
    <prop id="prerun.router.node0.nic3" value="nic 0"/>
    <prop id="prerun.router.node0.nic4" value="nic 0"/>
    <prop id="prerun.router.node0.nic5" value="nic 0"/>
    <prop id="prerun.router.node0.nic6" value="nic 0"/>
    <prop id="prerun.router.node0.nic7" value="nic 0"/>
    <prop id="prerun.router.node1.nic0" value="nic 1"/>
    <prop id="prerun.router.node1.nic1" value="nic 1"/>
    <prop id="prerun.router.node1.nic2" value="nic 1"/>
    <prop id="prerun.router.node1.nic3" value="nic 1"/>
    <prop id="prerun.router.node1.nic4" value="nic 1"/>
    <prop id="prerun.router.node1.nic5" value="nic 1"/>
    <prop id="prerun.router.node1.nic6" value="nic 1"/>
    <prop id="prerun.router.node1.nic7" value="nic 1"/>
    <prop id="prerun.router.node2.nic0" value="nic 2"/>
    <prop id="prerun.router.node2.nic1" value="nic 2"/>
    <prop id="prerun.router.node2.nic2" value="nic 2"/>
    <prop id="prerun.router.node2.nic3" value="nic 2"/>
    <prop id="prerun.router.node2.nic4" value="nic 2"/>
    <prop id="prerun.router.node2.nic5" value="nic 2"/>
    <prop id="prerun.router.node2.nic6" value="nic 2"/>
    <prop id="prerun.router.node2.nic7" value="nic 2"/>
    <prop id="prerun.router.node3.nic0" value="nic 3"/>
    <prop id="prerun.router.node3.nic1" value="nic 3"/>
    <prop id="prerun.router.node3.nic2" value="nic 3"/>
    <prop id="prerun.router.node3.nic3" value="nic 3"/>
    <prop id="prerun.router.node3.nic4" value="nic 3"/>
    <prop id="prerun.router.node3.nic5" value="nic 3"/>
    <prop id="prerun.router.node3.nic6" value="nic 3"/>
    <prop id="prerun.router.node3.nic7" value="nic 3"/>
    <prop id="prerun.router.node4.nic0" value="nic 4"/>
    <prop id="prerun.router.node4.nic1" value="nic 4"/>
    <prop id="prerun.router.node4.nic2" value="nic 4"/>
    <prop id="prerun.router.node4.nic3" value="nic 4"/>
    <prop id="prerun.router.node4.nic4" value="nic 4"/>
    <prop id="prerun.router.node4.nic5" value="nic 4"/>
    <prop id="prerun.router.node4.nic6" value="nic 4"/>
    <prop id="prerun.router.node4.nic7" value="nic 4"/>
    <prop id="prerun.router.node5.nic0" value="nic 5"/>
    <prop id="prerun.router.node5.nic1" value="nic 5"/>
    <prop id="prerun.router.node5.nic2" value="nic 5"/>
    <prop id="prerun.router.node5.nic3" value="nic 5"/>
    <prop id="prerun.router.node5.nic4" value="nic 5"/>
    <prop id="prerun.router.node5.nic5" value="nic 5"/>
    <prop id="prerun.router.node5.nic6" value="nic 5"/>
    <prop id="prerun.router.node5.nic7" value="nic 5"/>
    <prop id="prerun.router.node6.nic0" value="nic 6"/>
    <prop id="prerun.router.node6.nic1" value="nic 6"/>
    <prop id="prerun.router.node6.nic2" value="nic 6"/>
    <prop id="prerun.router.node6.nic3" value="nic 6"/>
    <prop id="prerun.router.node6.nic4" value="nic 6"/>
    <prop id="prerun.router.node6.nic5" value="nic 6"/>
    <prop id="prerun.router.node6.nic6" value="nic 6"/>
    <prop id="prerun.router.node6.nic7" value="nic 6"/>
    <prop id="prerun.router.node7.nic0" value="nic 7"/>
    <prop id="prerun.router.node7.nic1" value="nic 7"/>
    <prop id="prerun.router.node7.nic2" value="nic 7"/>
    <prop id="prerun.router.node7.nic3" value="nic 7"/>
    <prop id="prerun.router.node7.nic4" value="nic 7"/>
    <prop id="prerun.router.node7.nic5" value="nic 7"/>
    <prop id="prerun.router.node7.nic6" value="nic 7"/>
    <prop id="prerun.router.node7.nic7" value="nic 7"/>
    <prop id="prerun.router.node0.nvswitch" value="inside 0"/>
    <prop id="prerun.router.node1.nvswitch" value="inside 1"/>
    <prop id="prerun.router.node2.nvswitch" value="inside 2"/>
    <prop id="prerun.router.node3.nvswitch" value="inside 3"/>
    <prop id="prerun.router.node4.nvswitch" value="inside 4"/>
    <prop id="prerun.router.node5.nvswitch" value="inside 5"/>
    <prop id="prerun.router.node6.nvswitch" value="inside 6"/>
    <prop id="prerun.router.node7.nvswitch" value="inside 7"/>
    <prop id="prerun.router.leaf0" value="leaf 0"/>
    <prop id="prerun.router.leaf1" value="leaf 0"/>
    <prop id="prerun.router.leaf2" value="leaf 0"/>
    <prop id="prerun.router.leaf3" value="leaf 0"/>
    <prop id="prerun.router.leaf4" value="leaf 0"/>
    <prop id="prerun.router.leaf5" value="leaf 0"/>
    <prop id="prerun.router.leaf6" value="leaf 0"/>
    <prop id="prerun.router.leaf7" value="leaf 0"/>
    <prop id="prerun.router.spine0" value="spine 0"/>
    <prop id="prerun.router.spine1" value="spine 0"/>
    <prop id="prerun.router.spine2" value="spine 0"/>
    <prop id="prerun.router.spine3" value="spine 0"/>
    <host id="node0.gpu0" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu1" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu2" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu3" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu4" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu5" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu6" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node0.gpu7" speed="989000000000000f"><prop id="node" value="node0"/></host>
    <host id="node1.gpu0" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu1" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu2" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu3" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu4" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu5" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu6" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node1.gpu7" speed="989000000000000f"><prop id="node" value="node1"/></host>
    <host id="node2.gpu0" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu1" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu2" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu3" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu4" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu5" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu6" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node2.gpu7" speed="989000000000000f"><prop id="node" value="node2"/></host>
    <host id="node3.gpu0" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu1" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu2" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu3" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu4" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu5" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu6" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node3.gpu7" speed="989000000000000f"><prop id="node" value="node3"/></host>
    <host id="node4.gpu0" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu1" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu2" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu3" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu4" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu5" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu6" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node4.gpu7" speed="989000000000000f"><prop id="node" value="node4"/></host>
    <host id="node5.gpu0" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu1" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu2" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu3" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu4" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu5" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu6" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node5.gpu7" speed="989000000000000f"><prop id="node" value="node5"/></host>
    <host id="node6.gpu0" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu1" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu2" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu3" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu4" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu5" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu6" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node6.gpu7" speed="989000000000000f"><prop id="node" value="node6"/></host>
    <host id="node7.gpu0" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu1" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu2" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu3" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu4" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu5" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu6" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <host id="node7.gpu7" speed="989000000000000f"><prop id="node" value="node7"/></host>
    <router id="node0.nic0"/>
    <router id="node0.nic1"/>
    <router id="node0.nic2"/>
    <router id="node0.nic3"/>
    <router id="node0.nic4"/>
    <router id="node0.nic5"/>
    <router id="node0.nic6"/>
    <router id="node0.nic7"/>
    <router id="node1.nic0"/>
    <router id="node1.nic1"/>
    <router id="node1.nic2"/>
    <router id="node1.nic3"/>
    <router id="node1.nic4"/>
    <router id="node1.nic5"/>
    <router id="node1.nic6"/>
    <router id="node1.nic7"/>
    <router id="node2.nic0"/>
    <router id="node2.nic1"/>
    <router id="node2.nic2"/>
    <router id="node2.nic3"/>
    <router id="node2.nic4"/>
    <router id="node2.nic5"/>
    <router id="node2.nic6"/>
    <router id="node2.nic7"/>
    <router id="node3.nic0"/>
    <router id="node3.nic1"/>
    <router id="node3.nic2"/>
    <router id="node3.nic3"/>
    <router id="node3.nic4"/>
    <router id="node3.nic5"/>
    <router id="node3.nic6"/>
    <router id="node3.nic7"/>
    <router id="node4.nic0"/>
    <router id="node4.nic1"/>
    <router id="node4.nic2"/>
    <router id="node4.nic3"/>
    <router id="node4.nic4"/>
    <router id="node4.nic5"/>
    <router id="node4.nic6"/>
    <router id="node4.nic7"/>
    <router id="node5.nic0"/>
    <router id="node5.nic1"/>
    <router id="node5.nic2"/>
    <router id="node5.nic3"/>
    <router id="node5.nic4"/>
    <router id="node5.nic5"/>
    <router id="node5.nic6"/>
    <router id="node5.nic7"/>
    <router id="node6.nic0"/>
    <router id="node6.nic1"/>
    <router id="node6.nic2"/>
    <router id="node6.nic3"/>
    <router id="node6.nic4"/>
    <router id="node6.nic5"/>
    <router id="node6.nic6"/>
    <router id="node6.nic7"/>
    <router id="node7.nic0"/>
    <router id="node7.nic1"/>
    <router id="node7.nic2"/>
    <router id="node7.nic3"/>
    <router id="node7.nic4"/>
    <router id="node7.nic5"/>
    <router id="node7.nic6"/>
    <router id="node7.nic7"/>
    <router id="node0.nvswitch"/>
    <router id="node1.nvswitch"/>
    <router id="node2.nvswitch"/>
    <router id="node3.nvswitch"/>
    <router id="node4.nvswitch"/>
    <router id="node5.nvswitch"/>
    <router id="node6.nvswitch"/>
    <router id="node7.nvswitch"/>
    <router id="leaf0"/>
    <router id="leaf1"/>
    <router id="leaf2"/>
    <router id="leaf3"/>
    <router id="leaf4"/>
    <router id="leaf5"/>
    <router id="leaf6"/>
    <router id="leaf7"/>
    <router id="spine0"/>
    <router id="spine1"/>
    <router id="spine2"/>
    <router id="spine3"/>
    <link id="node0.gpu0-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu0-node0.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu1-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu1-node0.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu2-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu2-node0.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu3-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu3-node0.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu4-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu4-node0.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu5-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu5-node0.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu6-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu6-node0.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.gpu7-node0.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node0.gpu7-node0.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu0-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu0-node1.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu1-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu1-node1.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu2-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu2-node1.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu3-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu3-node1.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu4-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu4-node1.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu5-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu5-node1.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu6-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu6-node1.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node1.gpu7-node1.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node1.gpu7-node1.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu0-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu0-node2.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu1-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu1-node2.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu2-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu2-node2.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu3-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu3-node2.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu4-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu4-node2.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu5-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu5-node2.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu6-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu6-node2.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node2.gpu7-node2.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node2.gpu7-node2.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu0-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu0-node3.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu1-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu1-node3.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu2-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu2-node3.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu3-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu3-node3.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu4-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu4-node3.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu5-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu5-node3.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu6-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu6-node3.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node3.gpu7-node3.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node3.gpu7-node3.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu0-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu0-node4.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu1-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu1-node4.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu2-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu2-node4.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu3-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu3-node4.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu4-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu4-node4.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu5-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu5-node4.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu6-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu6-node4.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node4.gpu7-node4.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node4.gpu7-node4.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu0-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu0-node5.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu1-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu1-node5.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu2-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu2-node5.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu3-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu3-node5.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu4-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu4-node5.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu5-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu5-node5.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu6-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu6-node5.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node5.gpu7-node5.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node5.gpu7-node5.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu0-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu0-node6.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu1-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu1-node6.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu2-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu2-node6.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu3-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu3-node6.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu4-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu4-node6.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu5-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu5-node6.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu6-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu6-node6.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node6.gpu7-node6.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node6.gpu7-node6.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu0-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu0-node7.nic0" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu1-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu1-node7.nic1" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu2-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu2-node7.nic2" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu3-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu3-node7.nic3" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu4-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu4-node7.nic4" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu5-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu5-node7.nic5" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu6-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu6-node7.nic6" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node7.gpu7-node7.nvswitch" bandwidth="450000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="scale_up"/></link>
    <link id="node7.gpu7-node7.nic7" bandwidth="50000000000Bps" latency="0s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="pcie"/><prop id="unlimited" value="yes"/></link>
    <link id="node0.nic0-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic1-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic2-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic3-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic4-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic5-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic6-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node0.nic7-leaf0" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic0-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic1-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic2-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic3-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic4-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic5-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic6-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node1.nic7-leaf1" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic0-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic1-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic2-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic3-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic4-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic5-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic6-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node2.nic7-leaf2" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic0-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic1-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic2-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic3-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic4-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic5-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic6-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node3.nic7-leaf3" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic0-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic1-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic2-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic3-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic4-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic5-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic6-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node4.nic7-leaf4" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic0-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic1-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic2-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic3-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic4-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic5-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic6-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node5.nic7-leaf5" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic0-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic1-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic2-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic3-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic4-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic5-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic6-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node6.nic7-leaf6" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic0-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic1-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic2-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic3-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic4-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic5-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic6-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="node7.nic7-leaf7" bandwidth="50000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="nic"/></link>
    <link id="leaf0-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf0-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf0-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf0-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf1-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf1-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf1-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf1-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf2-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf2-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf2-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf2-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf3-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf3-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf3-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf3-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf4-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf4-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf4-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf4-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf5-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf5-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf5-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf5-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf6-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf6-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf6-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf6-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf7-spine0" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf7-spine1" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf7-spine2" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <link id="leaf7-spine3" bandwidth="100000000000Bps" latency="4.5e-07s" sharing_policy="SPLITDUPLEX"><prop id="tier" value="spine"/><prop id="cables" value="2"/></link>
    <route src="node0.gpu0" dst="node0.nvswitch"><link_ctn id="node0.gpu0-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu0" dst="node0.nic0"><link_ctn id="node0.gpu0-node0.nic0" direction="UP"/></route>
    <route src="node0.gpu1" dst="node0.nvswitch"><link_ctn id="node0.gpu1-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu1" dst="node0.nic1"><link_ctn id="node0.gpu1-node0.nic1" direction="UP"/></route>
    <route src="node0.gpu2" dst="node0.nvswitch"><link_ctn id="node0.gpu2-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu2" dst="node0.nic2"><link_ctn id="node0.gpu2-node0.nic2" direction="UP"/></route>
    <route src="node0.gpu3" dst="node0.nvswitch"><link_ctn id="node0.gpu3-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu3" dst="node0.nic3"><link_ctn id="node0.gpu3-node0.nic3" direction="UP"/></route>
    <route src="node0.gpu4" dst="node0.nvswitch"><link_ctn id="node0.gpu4-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu4" dst="node0.nic4"><link_ctn id="node0.gpu4-node0.nic4" direction="UP"/></route>
    <route src="node0.gpu5" dst="node0.nvswitch"><link_ctn id="node0.gpu5-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu5" dst="node0.nic5"><link_ctn id="node0.gpu5-node0.nic5" direction="UP"/></route>
    <route src="node0.gpu6" dst="node0.nvswitch"><link_ctn id="node0.gpu6-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu6" dst="node0.nic6"><link_ctn id="node0.gpu6-node0.nic6" direction="UP"/></route>
    <route src="node0.gpu7" dst="node0.nvswitch"><link_ctn id="node0.gpu7-node0.nvswitch" direction="UP"/></route>
    <route src="node0.gpu7" dst="node0.nic7"><link_ctn id="node0.gpu7-node0.nic7" direction="UP"/></route>
    <route src="node1.gpu0" dst="node1.nvswitch"><link_ctn id="node1.gpu0-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu0" dst="node1.nic0"><link_ctn id="node1.gpu0-node1.nic0" direction="UP"/></route>
    <route src="node1.gpu1" dst="node1.nvswitch"><link_ctn id="node1.gpu1-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu1" dst="node1.nic1"><link_ctn id="node1.gpu1-node1.nic1" direction="UP"/></route>
    <route src="node1.gpu2" dst="node1.nvswitch"><link_ctn id="node1.gpu2-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu2" dst="node1.nic2"><link_ctn id="node1.gpu2-node1.nic2" direction="UP"/></route>
    <route src="node1.gpu3" dst="node1.nvswitch"><link_ctn id="node1.gpu3-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu3" dst="node1.nic3"><link_ctn id="node1.gpu3-node1.nic3" direction="UP"/></route>
    <route src="node1.gpu4" dst="node1.nvswitch"><link_ctn id="node1.gpu4-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu4" dst="node1.nic4"><link_ctn id="node1.gpu4-node1.nic4" direction="UP"/></route>
    <route src="node1.gpu5" dst="node1.nvswitch"><link_ctn id="node1.gpu5-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu5" dst="node1.nic5"><link_ctn id="node1.gpu5-node1.nic5" direction="UP"/></route>
    <route src="node1.gpu6" dst="node1.nvswitch"><link_ctn id="node1.gpu6-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu6" dst="node1.nic6"><link_ctn id="node1.gpu6-node1.nic6" direction="UP"/></route>
    <route src="node1.gpu7" dst="node1.nvswitch"><link_ctn id="node1.gpu7-node1.nvswitch" direction="UP"/></route>
    <route src="node1.gpu7" dst="node1.nic7"><link_ctn id="node1.gpu7-node1.nic7" direction="UP"/></route>
    <route src="node2.gpu0" dst="node2.nvswitch"><link_ctn id="node2.gpu0-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu0" dst="node2.nic0"><link_ctn id="node2.gpu0-node2.nic0" direction="UP"/></route>
    <route src="node2.gpu1" dst="node2.nvswitch"><link_ctn id="node2.gpu1-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu1" dst="node2.nic1"><link_ctn id="node2.gpu1-node2.nic1" direction="UP"/></route>
    <route src="node2.gpu2" dst="node2.nvswitch"><link_ctn id="node2.gpu2-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu2" dst="node2.nic2"><link_ctn id="node2.gpu2-node2.nic2" direction="UP"/></route>
    <route src="node2.gpu3" dst="node2.nvswitch"><link_ctn id="node2.gpu3-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu3" dst="node2.nic3"><link_ctn id="node2.gpu3-node2.nic3" direction="UP"/></route>
    <route src="node2.gpu4" dst="node2.nvswitch"><link_ctn id="node2.gpu4-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu4" dst="node2.nic4"><link_ctn id="node2.gpu4-node2.nic4" direction="UP"/></route>
    <route src="node2.gpu5" dst="node2.nvswitch"><link_ctn id="node2.gpu5-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu5" dst="node2.nic5"><link_ctn id="node2.gpu5-node2.nic5" direction="UP"/></route>
    <route src="node2.gpu6" dst="node2.nvswitch"><link_ctn id="node2.gpu6-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu6" dst="node2.nic6"><link_ctn id="node2.gpu6-node2.nic6" direction="UP"/></route>
    <route src="node2.gpu7" dst="node2.nvswitch"><link_ctn id="node2.gpu7-node2.nvswitch" direction="UP"/></route>
    <route src="node2.gpu7" dst="node2.nic7"><link_ctn id="node2.gpu7-node2.nic7" direction="UP"/></route>
    <route src="node3.gpu0" dst="node3.nvswitch"><link_ctn id="node3.gpu0-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu0" dst="node3.nic0"><link_ctn id="node3.gpu0-node3.nic0" direction="UP"/></route>
    <route src="node3.gpu1" dst="node3.nvswitch"><link_ctn id="node3.gpu1-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu1" dst="node3.nic1"><link_ctn id="node3.gpu1-node3.nic1" direction="UP"/></route>
    <route src="node3.gpu2" dst="node3.nvswitch"><link_ctn id="node3.gpu2-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu2" dst="node3.nic2"><link_ctn id="node3.gpu2-node3.nic2" direction="UP"/></route>
    <route src="node3.gpu3" dst="node3.nvswitch"><link_ctn id="node3.gpu3-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu3" dst="node3.nic3"><link_ctn id="node3.gpu3-node3.nic3" direction="UP"/></route>
    <route src="node3.gpu4" dst="node3.nvswitch"><link_ctn id="node3.gpu4-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu4" dst="node3.nic4"><link_ctn id="node3.gpu4-node3.nic4" direction="UP"/></route>
    <route src="node3.gpu5" dst="node3.nvswitch"><link_ctn id="node3.gpu5-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu5" dst="node3.nic5"><link_ctn id="node3.gpu5-node3.nic5" direction="UP"/></route>
    <route src="node3.gpu6" dst="node3.nvswitch"><link_ctn id="node3.gpu6-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu6" dst="node3.nic6"><link_ctn id="node3.gpu6-node3.nic6" direction="UP"/></route>
    <route src="node3.gpu7" dst="node3.nvswitch"><link_ctn id="node3.gpu7-node3.nvswitch" direction="UP"/></route>
    <route src="node3.gpu7" dst="node3.nic7"><link_ctn id="node3.gpu7-node3.nic7" direction="UP"/></route>
    <route src="node4.gpu0" dst="node4.nvswitch"><link_ctn id="node4.gpu0-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu0" dst="node4.nic0"><link_ctn id="node4.gpu0-node4.nic0" direction="UP"/></route>
    <route src="node4.gpu1" dst="node4.nvswitch"><link_ctn id="node4.gpu1-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu1" dst="node4.nic1"><link_ctn id="node4.gpu1-node4.nic1" direction="UP"/></route>
    <route src="node4.gpu2" dst="node4.nvswitch"><link_ctn id="node4.gpu2-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu2" dst="node4.nic2"><link_ctn id="node4.gpu2-node4.nic2" direction="UP"/></route>
    <route src="node4.gpu3" dst="node4.nvswitch"><link_ctn id="node4.gpu3-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu3" dst="node4.nic3"><link_ctn id="node4.gpu3-node4.nic3" direction="UP"/></route>
    <route src="node4.gpu4" dst="node4.nvswitch"><link_ctn id="node4.gpu4-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu4" dst="node4.nic4"><link_ctn id="node4.gpu4-node4.nic4" direction="UP"/></route>
    <route src="node4.gpu5" dst="node4.nvswitch"><link_ctn id="node4.gpu5-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu5" dst="node4.nic5"><link_ctn id="node4.gpu5-node4.nic5" direction="UP"/></route>
    <route src="node4.gpu6" dst="node4.nvswitch"><link_ctn id="node4.gpu6-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu6" dst="node4.nic6"><link_ctn id="node4.gpu6-node4.nic6" direction="UP"/></route>
    <route src="node4.gpu7" dst="node4.nvswitch"><link_ctn id="node4.gpu7-node4.nvswitch" direction="UP"/></route>
    <route src="node4.gpu7" dst="node4.nic7"><link_ctn id="node4.gpu7-node4.nic7" direction="UP"/></route>
    <route src="node5.gpu0" dst="node5.nvswitch"><link_ctn id="node5.gpu0-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu0" dst="node5.nic0"><link_ctn id="node5.gpu0-node5.nic0" direction="UP"/></route>
    <route src="node5.gpu1" dst="node5.nvswitch"><link_ctn id="node5.gpu1-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu1" dst="node5.nic1"><link_ctn id="node5.gpu1-node5.nic1" direction="UP"/></route>
    <route src="node5.gpu2" dst="node5.nvswitch"><link_ctn id="node5.gpu2-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu2" dst="node5.nic2"><link_ctn id="node5.gpu2-node5.nic2" direction="UP"/></route>
    <route src="node5.gpu3" dst="node5.nvswitch"><link_ctn id="node5.gpu3-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu3" dst="node5.nic3"><link_ctn id="node5.gpu3-node5.nic3" direction="UP"/></route>
    <route src="node5.gpu4" dst="node5.nvswitch"><link_ctn id="node5.gpu4-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu4" dst="node5.nic4"><link_ctn id="node5.gpu4-node5.nic4" direction="UP"/></route>
    <route src="node5.gpu5" dst="node5.nvswitch"><link_ctn id="node5.gpu5-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu5" dst="node5.nic5"><link_ctn id="node5.gpu5-node5.nic5" direction="UP"/></route>
    <route src="node5.gpu6" dst="node5.nvswitch"><link_ctn id="node5.gpu6-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu6" dst="node5.nic6"><link_ctn id="node5.gpu6-node5.nic6" direction="UP"/></route>
    <route src="node5.gpu7" dst="node5.nvswitch"><link_ctn id="node5.gpu7-node5.nvswitch" direction="UP"/></route>
    <route src="node5.gpu7" dst="node5.nic7"><link_ctn id="node5.gpu7-node5.nic7" direction="UP"/></route>
    <route src="node6.gpu0" dst="node6.nvswitch"><link_ctn id="node6.gpu0-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu0" dst="node6.nic0"><link_ctn id="node6.gpu0-node6.nic0" direction="UP"/></route>
    <route src="node6.gpu1" dst="node6.nvswitch"><link_ctn id="node6.gpu1-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu1" dst="node6.nic1"><link_ctn id="node6.gpu1-node6.nic1" direction="UP"/></route>
    <route src="node6.gpu2" dst="node6.nvswitch"><link_ctn id="node6.gpu2-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu2" dst="node6.nic2"><link_ctn id="node6.gpu2-node6.nic2" direction="UP"/></route>
    <route src="node6.gpu3" dst="node6.nvswitch"><link_ctn id="node6.gpu3-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu3" dst="node6.nic3"><link_ctn id="node6.gpu3-node6.nic3" direction="UP"/></route>
    <route src="node6.gpu4" dst="node6.nvswitch"><link_ctn id="node6.gpu4-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu4" dst="node6.nic4"><link_ctn id="node6.gpu4-node6.nic4" direction="UP"/></route>
    <route src="node6.gpu5" dst="node6.nvswitch"><link_ctn id="node6.gpu5-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu5" dst="node6.nic5"><link_ctn id="node6.gpu5-node6.nic5" direction="UP"/></route>
    <route src="node6.gpu6" dst="node6.nvswitch"><link_ctn id="node6.gpu6-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu6" dst="node6.nic6"><link_ctn id="node6.gpu6-node6.nic6" direction="UP"/></route>
    <route src="node6.gpu7" dst="node6.nvswitch"><link_ctn id="node6.gpu7-node6.nvswitch" direction="UP"/></route>
    <route src="node6.gpu7" dst="node6.nic7"><link_ctn id="node6.gpu7-node6.nic7" direction="UP"/></route>
    <route src="node7.gpu0" dst="node7.nvswitch"><link_ctn id="node7.gpu0-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu0" dst="node7.nic0"><link_ctn id="node7.gpu0-node7.nic0" direction="UP"/></route>
    <route src="node7.gpu1" dst="node7.nvswitch"><link_ctn id="node7.gpu1-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu1" dst="node7.nic1"><link_ctn id="node7.gpu1-node7.nic1" direction="UP"/></route>
    <route src="node7.gpu2" dst="node7.nvswitch"><link_ctn id="node7.gpu2-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu2" dst="node7.nic2"><link_ctn id="node7.gpu2-node7.nic2" direction="UP"/></route>
    <route src="node7.gpu3" dst="node7.nvswitch"><link_ctn id="node7.gpu3-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu3" dst="node7.nic3"><link_ctn id="node7.gpu3-node7.nic3" direction="UP"/></route>
    <route src="node7.gpu4" dst="node7.nvswitch"><link_ctn id="node7.gpu4-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu4" dst="node7.nic4"><link_ctn id="node7.gpu4-node7.nic4" direction="UP"/></route>
    <route src="node7.gpu5" dst="node7.nvswitch"><link_ctn id="node7.gpu5-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu5" dst="node7.nic5"><link_ctn id="node7.gpu5-node7.nic5" direction="UP"/></route>
    <route src="node7.gpu6" dst="node7.nvswitch"><link_ctn id="node7.gpu6-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu6" dst="node7.nic6"><link_ctn id="node7.gpu6-node7.nic6" direction="UP"/></route>
    <route src="node7.gpu7" dst="node7.nvswitch"><link_ctn id="node7.gpu7-node7.nvswitch" direction="UP"/></route>
    <route src="node7.gpu7" dst="node7.nic7"><link_ctn id="node7.gpu7-node7.nic7" direction="UP"/></route>
    <route src="node0.nic0" dst="leaf0"><link_ctn id="node0.nic0-leaf0" direction="UP"/></route>
    <route src="node0.nic1" dst="leaf0"><link_ctn id="node0.nic1-leaf0" direction="UP"/></route>
    <route src="node0.nic2" dst="leaf0"><link_ctn id="node0.nic2-leaf0" direction="UP"/></route>
    <route src="node0.nic3" dst="leaf0"><link_ctn id="node0.nic3-leaf0" direction="UP"/></route>
    <route src="node0.nic4" dst="leaf0"><link_ctn id="node0.nic4-leaf0" direction="UP"/></route>
    <route src="node0.nic5" dst="leaf0"><link_ctn id="node0.nic5-leaf0" direction="UP"/></route>
    <route src="node0.nic6" dst="leaf0"><link_ctn id="node0.nic6-leaf0" direction="UP"/></route>
    <route src="node0.nic7" dst="leaf0"><link_ctn id="node0.nic7-leaf0" direction="UP"/></route>
    <route src="node1.nic0" dst="leaf1"><link_ctn id="node1.nic0-leaf1" direction="UP"/></route>
    <route src="node1.nic1" dst="leaf1"><link_ctn id="node1.nic1-leaf1" direction="UP"/></route>
    <route src="node1.nic2" dst="leaf1"><link_ctn id="node1.nic2-leaf1" direction="UP"/></route>
    <route src="node1.nic3" dst="leaf1"><link_ctn id="node1.nic3-leaf1" direction="UP"/></route>
    <route src="node1.nic4" dst="leaf1"><link_ctn id="node1.nic4-leaf1" direction="UP"/></route>
    <route src="node1.nic5" dst="leaf1"><link_ctn id="node1.nic5-leaf1" direction="UP"/></route>
    <route src="node1.nic6" dst="leaf1"><link_ctn id="node1.nic6-leaf1" direction="UP"/></route>
    <route src="node1.nic7" dst="leaf1"><link_ctn id="node1.nic7-leaf1" direction="UP"/></route>
    <route src="node2.nic0" dst="leaf2"><link_ctn id="node2.nic0-leaf2" direction="UP"/></route>
    <route src="node2.nic1" dst="leaf2"><link_ctn id="node2.nic1-leaf2" direction="UP"/></route>
    <route src="node2.nic2" dst="leaf2"><link_ctn id="node2.nic2-leaf2" direction="UP"/></route>
    <route src="node2.nic3" dst="leaf2"><link_ctn id="node2.nic3-leaf2" direction="UP"/></route>
    <route src="node2.nic4" dst="leaf2"><link_ctn id="node2.nic4-leaf2" direction="UP"/></route>
    <route src="node2.nic5" dst="leaf2"><link_ctn id="node2.nic5-leaf2" direction="UP"/></route>
    <route src="node2.nic6" dst="leaf2"><link_ctn id="node2.nic6-leaf2" direction="UP"/></route>
    <route src="node2.nic7" dst="leaf2"><link_ctn id="node2.nic7-leaf2" direction="UP"/></route>
    <route src="node3.nic0" dst="leaf3"><link_ctn id="node3.nic0-leaf3" direction="UP"/></route>
    <route src="node3.nic1" dst="leaf3"><link_ctn id="node3.nic1-leaf3" direction="UP"/></route>
    <route src="node3.nic2" dst="leaf3"><link_ctn id="node3.nic2-leaf3" direction="UP"/></route>
    <route src="node3.nic3" dst="leaf3"><link_ctn id="node3.nic3-leaf3" direction="UP"/></route>
    <route src="node3.nic4" dst="leaf3"><link_ctn id="node3.nic4-leaf3" direction="UP"/></route>
    <route src="node3.nic5" dst="leaf3"><link_ctn id="node3.nic5-leaf3" direction="UP"/></route>
    <route src="node3.nic6" dst="leaf3"><link_ctn id="node3.nic6-leaf3" direction="UP"/></route>
    <route src="node3.nic7" dst="leaf3"><link_ctn id="node3.nic7-leaf3" direction="UP"/></route>
    <route src="node4.nic0" dst="leaf4"><link_ctn id="node4.nic0-leaf4" direction="UP"/></route>
    <route src="node4.nic1" dst="leaf4"><link_ctn id="node4.nic1-leaf4" direction="UP"/></route>
    <route src="node4.nic2" dst="leaf4"><link_ctn id="node4.nic2-leaf4" direction="UP"/></route>
    <route src="node4.nic3" dst="leaf4"><link_ctn id="node4.nic3-leaf4" direction="UP"/></route>
    <route src="node4.nic4" dst="leaf4"><link_ctn id="node4.nic4-leaf4" direction="UP"/></route>
    <route src="node4.nic5" dst="leaf4"><link_ctn id="node4.nic5-leaf4" direction="UP"/></route>
    <route src="node4.nic6" dst="leaf4"><link_ctn id="node4.nic6-leaf4" direction="UP"/></route>
    <route src="node4.nic7" dst="leaf4"><link_ctn id="node4.nic7-leaf4" direction="UP"/></route>
    <route src="node5.nic0" dst="leaf5"><link_ctn id="node5.nic0-leaf5" direction="UP"/></route>
    <route src="node5.nic1" dst="leaf5"><link_ctn id="node5.nic1-leaf5" direction="UP"/></route>
    <route src="node5.nic2" dst="leaf5"><link_ctn id="node5.nic2-leaf5" direction="UP"/></route>
    <route src="node5.nic3" dst="leaf5"><link_ctn id="node5.nic3-leaf5" direction="UP"/></route>
    <route src="node5.nic4" dst="leaf5"><link_ctn id="node5.nic4-leaf5" direction="UP"/></route>
    <route src="node5.nic5" dst="leaf5"><link_ctn id="node5.nic5-leaf5" direction="UP"/></route>
    <route src="node5.nic6" dst="leaf5"><link_ctn id="node5.nic6-leaf5" direction="UP"/></route>
    <route src="node5.nic7" dst="leaf5"><link_ctn id="node5.nic7-leaf5" direction="UP"/></route>
    <route src="node6.nic0" dst="leaf6"><link_ctn id="node6.nic0-leaf6" direction="UP"/></route>
    <route src="node6.nic1" dst="leaf6"><link_ctn id="node6.nic1-leaf6" direction="UP"/></route>
    <route src="node6.nic2" dst="leaf6"><link_ctn id="node6.nic2-leaf6" direction="UP"/></route>
    <route src="node6.nic3" dst="leaf6"><link_ctn id="node6.nic3-leaf6" direction="UP"/></route>
    <route src="node6.nic4" dst="leaf6"><link_ctn id="node6.nic4-leaf6" direction="UP"/></route>
    <route src="node6.nic5" dst="leaf6"><link_ctn id="node6.nic5-leaf6" direction="UP"/></route>
    <route src="node6.nic6" dst="leaf6"><link_ctn id="node6.nic6-leaf6" direction="UP"/></route>
    <route src="node6.nic7" dst="leaf6"><link_ctn id="node6.nic7-leaf6" direction="UP"/></route>
    <route src="node7.nic0" dst="leaf7"><link_ctn id="node7.nic0-leaf7" direction="UP"/></route>
    <route src="node7.nic1" dst="leaf7"><link_ctn id="node7.nic1-leaf7" direction="UP"/></route>
    <route src="node7.nic2" dst="leaf7"><link_ctn id="node7.nic2-leaf7" direction="UP"/></route>
    <route src="node7.nic3" dst="leaf7"><link_ctn id="node7.nic3-leaf7" direction="UP"/></route>
    <route src="node7.nic4" dst="leaf7"><link_ctn id="node7.nic4-leaf7" direction="UP"/></route>
    <route src="node7.nic5" dst="leaf7"><link_ctn id="node7.nic5-leaf7" direction="UP"/></route>
    <route src="node7.nic6" dst="leaf7"><link_ctn id="node7.nic6-leaf7" direction="UP"/></route>
    <route src="node7.nic7" dst="leaf7"><link_ctn id="node7.nic7-leaf7" direction="UP"/></route>
    <route src="leaf0" dst="spine0"><link_ctn id="leaf0-spine0" direction="UP"/></route>
    <route src="leaf0" dst="spine1"><link_ctn id="leaf0-spine1" direction="UP"/></route>
    <route src="leaf0" dst="spine2"><link_ctn id="leaf0-spine2" direction="UP"/></route>
    <route src="leaf0" dst="spine3"><link_ctn id="leaf0-spine3" direction="UP"/></route>
    <route src="leaf1" dst="spine0"><link_ctn id="leaf1-spine0" direction="UP"/></route>
    <route src="leaf1" dst="spine1"><link_ctn id="leaf1-spine1" direction="UP"/></route>
    <route src="leaf1" dst="spine2"><link_ctn id="leaf1-spine2" direction="UP"/></route>
    <route src="leaf1" dst="spine3"><link_ctn id="leaf1-spine3" direction="UP"/></route>
    <route src="leaf2" dst="spine0"><link_ctn id="leaf2-spine0" direction="UP"/></route>
    <route src="leaf2" dst="spine1"><link_ctn id="leaf2-spine1" direction="UP"/></route>
    <route src="leaf2" dst="spine2"><link_ctn id="leaf2-spine2" direction="UP"/></route>
    <route src="leaf2" dst="spine3"><link_ctn id="leaf2-spine3" direction="UP"/></route>
    <route src="leaf3" dst="spine0"><link_ctn id="leaf3-spine0" direction="UP"/></route>
    <route src="leaf3" dst="spine1"><link_ctn id="leaf3-spine1" direction="UP"/></route>
    <route src="leaf3" dst="spine2"><link_ctn id="leaf3-spine2" direction="UP"/></route>
    <route src="leaf3" dst="spine3"><link_ctn id="leaf3-spine3" direction="UP"/></route>
    <route src="leaf4" dst="spine0"><link_ctn id="leaf4-spine0" direction="UP"/></route>
    <route src="leaf4" dst="spine1"><link_ctn id="leaf4-spine1" direction="UP"/></route>
    <route src="leaf4" dst="spine2"><link_ctn id="leaf4-spine2" direction="UP"/></route>
    <route src="leaf4" dst="spine3"><link_ctn id="leaf4-spine3" direction="UP"/></route>
    <route src="leaf5" dst="spine0"><link_ctn id="leaf5-spine0" direction="UP"/></route>
    <route src="leaf5" dst="spine1"><link_ctn id="leaf5-spine1" direction="UP"/></route>
    <route src="leaf5" dst="spine2"><link_ctn id="leaf5-spine2" direction="UP"/></route>
    <route src="leaf5" dst="spine3"><link_ctn id="leaf5-spine3" direction="UP"/></route>
    <route src="leaf6" dst="spine0"><link_ctn id="leaf6-spine0" direction="UP"/></route>
    <route src="leaf6" dst="spine1"><link_ctn id="leaf6-spine1" direction="UP"/></route>
    <route src="leaf6" dst="spine2"><link_ctn id="leaf6-spine2" direction="UP"/></route>
    <route src="leaf6" dst="spine3"><link_ctn id="leaf6-spine3" direction="UP"/></route>
    <route src="leaf7" dst="spine0"><link_ctn id="leaf7-spine0" direction="UP"/></route>
    <route src="leaf7" dst="spine1"><link_ctn id="leaf7-spine1" direction="UP"/></route>
    <route src="leaf7" dst="spine2"><link_ctn id="leaf7-spine2" direction="UP"/></route>
    <route src="leaf7" dst="spine3"><link_ctn id="leaf7-spine3" direction="UP"/></route>
  </zone>
</platform>

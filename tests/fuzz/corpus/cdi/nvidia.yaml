cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:
- name: "0"
  containerEdits:
    deviceNodes:
    - &node {path: /dev/nvidia0, hostPath: /dev/null}
containerEdits:
  deviceNodes: [*node]
  env: [A=1]
  mounts:
  - {hostPath: /dev/zero, containerPath: /usr/lib/libcuda.so.1, options: [ro, nosuid]}
  hooks:
  - hookName: createContainer
    path: /usr/bin/nvidia-ctk
    args: [nvidia-ctk, hook]

# Sandboxes' processes, network, cgroups and mounts are the host's, so they outlive this pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: paddock-node
  namespace: paddock-nodes
  labels: &labels
    app.kubernetes.io/name: paddock
    app.kubernetes.io/component: node
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      # Kubernetes cannot see what sandboxes use, so their machines should run nothing else.
      nodeSelector:
        kubernetes.io/arch: amd64
        paddock/sandboxes: "true"
      tolerations:
        - { key: paddock/sandboxes, operator: Exists }
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be PADDOCK_* variables
      hostPID: true
      hostNetwork: true
      dnsPolicy: Default # or sandboxes could look up the cluster's services
      securityContext:
        runAsUser: 0
        runAsGroup: 0
      initContainers:
        - name: prepare
          image: paddock
          command: [paddock, prepare]
          envFrom: &settings
            - configMapRef:
                name: paddock-node
          securityContext:
            privileged: true
          volumeMounts:
            - { name: cache, mountPath: /var/cache/paddock }
      containers:
        - name: node
          image: paddock
          command:
            - paddock-node
            - --dir=/var/lib/paddock/node
            - --cgroup-parent=paddock
            - --name=$(HOST_NAME)
            - --advertise=$(HOST_ADDRESS)
            - --metrics-listen=0.0.0.0:9472
            - --join-token=@/etc/paddock/join-token
            - --storage-access-key=@/etc/paddock/storage-access-key
            - --storage-secret-key=@/etc/paddock/storage-secret-key
          envFrom: *settings
          env:
            - name: HOST_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - name: HOST_ADDRESS
              valueFrom:
                fieldRef: { fieldPath: status.hostIP }
          ports:
            - { name: control, containerPort: 7171 }
            - { name: streams, containerPort: 7172 }
            - { name: metrics, containerPort: 9472 }
          # A rolling update goes on only once this node has adopted its sandboxes.
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
          securityContext:
            privileged: true
          volumeMounts:
            - { name: state, mountPath: /var/lib/paddock/node, mountPropagation: Bidirectional }
            - { name: cache, mountPath: /var/cache/paddock }
            - { name: forwarding, mountPath: /run/paddock-net }
            - { name: cgroups, mountPath: /sys/fs/cgroup }
            - { name: devices, mountPath: /dev } # loop devices appear as they are needed
            - { name: secret, mountPath: /etc/paddock }
      volumes:
        - name: state
          hostPath: { path: /var/lib/paddock/node, type: DirectoryOrCreate }
        - name: cache
          hostPath: { path: /var/cache/paddock, type: DirectoryOrCreate }
        - name: forwarding
          hostPath: { path: /run/paddock-net, type: DirectoryOrCreate }
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: devices
          hostPath: { path: /dev, type: Directory }
        - name: secret
          secret: { secretName: paddock-node, defaultMode: 256 } # 0400

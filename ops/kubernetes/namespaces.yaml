# Two, so that the control plane is held to the strictest standard, and nodes get none of its secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: paddock
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: paddock-nodes
  labels:
    pod-security.kubernetes.io/enforce: privileged

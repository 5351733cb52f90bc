# One region of Paddock. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespaces.yaml
  - api.yaml
  - scheduler.yaml
  - node.yaml

images:
  - name: paddock
    newName: registry.example.com/paddock
    newTag: 0.1.0

# A change to one of these files restarts the pods that use it.
configMapGenerator:
  - name: paddock
    namespace: paddock
    envs: [control.env]
  - name: paddock-node
    namespace: paddock-nodes
    envs: [node.env]

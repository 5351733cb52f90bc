apiVersion: apps/v1
kind: Deployment
metadata:
  name: paddock-scheduler
  namespace: paddock
  labels: &labels
    app.kubernetes.io/name: paddock
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2 # one leads, and the other stands by
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be PADDOCK_* variables
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      securityContext:
        runAsNonRoot: true
        runAsUser: 7070
        runAsGroup: 7070
        fsGroup: 7070
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: scheduler
          image: paddock
          command:
            - paddock-scheduler
            - --database-url=@/run/secrets/database/url
            - --metrics-listen=0.0.0.0:9471
          envFrom:
            - configMapRef:
                name: paddock
          ports:
            - { name: metrics, containerPort: 9471 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: database, mountPath: /run/secrets/database }
      volumes:
        - name: database
          secret: { secretName: paddock-database, defaultMode: 288 } # 0440

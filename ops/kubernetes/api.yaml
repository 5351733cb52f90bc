apiVersion: apps/v1
kind: Deployment
metadata:
  name: paddock-api
  namespace: paddock
  labels: &labels
    app.kubernetes.io/name: paddock
    app.kubernetes.io/component: api
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be PADDOCK_* variables
      terminationGracePeriodSeconds: 40 # above --shutdown-notice plus --shutdown-grace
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
      initContainers:
        - name: bootstrap
          image: paddock
          command:
            - paddock-api
            - bootstrap
            - --database-url=@/run/secrets/database/url
            - --secret=@/run/secrets/secret/secret
            - --api-key=@/run/secrets/operator/api-key
          envFrom: &settings
            - configMapRef:
                name: paddock
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: database, mountPath: /run/secrets/database }
            - { name: secret, mountPath: /run/secrets/secret }
            - { name: operator, mountPath: /run/secrets/operator }
      containers:
        - name: api
          image: paddock
          command:
            - paddock-api
            - --database-url=@/run/secrets/database/url
            - --secret=@/run/secrets/secret/secret
            - --listen=0.0.0.0:7070
            - --tls-listen=0.0.0.0:7071
            - --tls-cert=/run/secrets/tls/tls.crt
            - --tls-key=/run/secrets/tls/tls.key
            - --shutdown-notice=5s
          envFrom: *settings
          ports:
            - { name: http, containerPort: 7070 }
            - { name: https, containerPort: 7071 }
          # Not /readyz: that waits for a node, and the first node joins through the Service.
          readinessProbe:
            httpGet: &health { path: /healthz, port: http }
            periodSeconds: 5
          livenessProbe:
            httpGet: *health
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 256Mi }
          securityContext: *confined
          volumeMounts:
            - { name: database, mountPath: /run/secrets/database }
            - { name: secret, mountPath: /run/secrets/secret }
            - { name: tls, mountPath: /run/secrets/tls }
      volumes:
        - name: database
          secret: { secretName: paddock-database, defaultMode: 288 } # 0440
        - name: secret
          secret: { secretName: paddock-secret, defaultMode: 288 }
        - name: operator
          secret: { secretName: paddock-operator, defaultMode: 288 }
        - name: tls
          secret: { secretName: paddock-tls, defaultMode: 288 }
---
apiVersion: v1
kind: Service
metadata:
  name: paddock-api
  namespace: paddock
spec:
  type: LoadBalancer
  selector:
    app.kubernetes.io/name: paddock
    app.kubernetes.io/component: api
  ports:
    - { name: https, port: 443, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paddock-api
  namespace: paddock
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: paddock
      app.kubernetes.io/component: api

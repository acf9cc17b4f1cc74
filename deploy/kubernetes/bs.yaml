apiVersion: v1
kind: Service
metadata:
  name: bs
spec:
  clusterIP: None # the name resolves to every pod, and the UE balances its calls over them
  selector:
    app.kubernetes.io/name: mimolink
    app.kubernetes.io/component: bs
  ports:
    - {name: grpc, port: 50052, appProtocol: grpc}
    - {name: metrics, port: 9465}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bs
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: mimolink
      app.kubernetes.io/component: bs
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mimolink
        app.kubernetes.io/component: bs
    spec:
      terminationGracePeriodSeconds: 70 # the pause below, then a drain of up to 25 s
      enableServiceLinks: false # a Service named mimolink would set MIMOLINK_PORT
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bs
          image: mimolink:0.3.0
          args: [python, -m, bs_service] # not `command`, which would skip the entry point
          ports:
            - {name: grpc, containerPort: 50052}
            - {name: metrics, containerPort: 9465}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi} # the threads are sized from this quota
          # On a CPU that the image was not built for, the codecs are compiled again before the port opens.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, "35"] # go on serving until a DNS cache of 30 s forgets this pod
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}

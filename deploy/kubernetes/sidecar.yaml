# tempod beside an engine, in Kubernetes 1.29 or later. Put in your own images and model.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moe
spec:
  selector:
    matchLabels: {app: moe}
  template:
    metadata:
      labels: {app: moe}
    spec:
      initContainers:
        - name: tempod
          image: registry.example.org/tempod:0.1.0
          restartPolicy: Always  # a sidecar: it starts before the engine and stops after it
          args: [--metrics, "0.0.0.0:9433"]
          ports:
            - {name: tempod-metrics, containerPort: 9433}
          # There is no startup or readiness probe: either would keep the engine from serving when
          # tempod is unwell, and the engine does not need it.
          livenessProbe:
            exec:
              command: [tempoctl, wait, --seconds, "2"]
            periodSeconds: 10
            timeoutSeconds: 8
          resources:
            # No CPU limit, because throttling would delay tables.
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 7433
            runAsGroup: 7433
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tempod, mountPath: /run/tempod}
      containers:
        - name: engine
          image: registry.example.org/engine-with-the-tempod-wheel:1
          env:
            - {name: TEMPOD, value: "on"}
          resources:
            limits: {nvidia.com/gpu: 8}
          volumeMounts:
            # The client finds the socket here, and receives its shared memory through it.
            - {name: tempod, mountPath: /run/tempod, readOnly: true}
      volumes:
        - name: tempod
          emptyDir: {medium: Memory, sizeLimit: 16Mi}

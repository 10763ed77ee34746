# docs/deploy.md has the commands that make the ConfigMaps and the Secret which this refers to.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pinhold
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: pinhold }
  template:
    metadata:
      labels: { app: pinhold }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause below, 25 s for running calls, and the last evidence.
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: pinhold }
      containers:
        - name: pinhold
          image: registry.example.com/pinhold:0.1.0
          envFrom:
            - secretRef: { name: pinhold }
          ports:
            - { name: mcp, containerPort: 7400 }
            - { name: admin, containerPort: 7401 }
          startupProbe:
            httpGet: { path: /healthz, port: mcp }
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: { path: /readyz, port: mcp }
            periodSeconds: 2
          # Not /readyz: a restart would not bring the database back.
          livenessProbe:
            httpGet: { path: /healthz, port: mcp }
            timeoutSeconds: 5
          lifecycle:
            # Until the ingress has stopped sending new requests.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/pinhold/pinhold.toml, subPath: pinhold.toml }
            - { name: pins, mountPath: /etc/pinhold/pins }
            - { name: trust, mountPath: /etc/pinhold/trust }
            - { name: home, mountPath: /var/lib/pinhold }
      volumes:
        - { name: config, configMap: { name: pinhold-config } }
        - { name: pins, configMap: { name: pinhold-pins } }
        - { name: trust, configMap: { name: pinhold-trust } }
        - { name: home, emptyDir: { sizeLimit: 1Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: pinhold
spec:
  selector: { app: pinhold }
  ports:
    - { name: mcp, port: 7400, targetPort: mcp }
    - { name: admin, port: 7401, targetPort: admin }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pinhold
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: pinhold }
---
# pinhold speaks plain HTTP here, so only the ingress and Prometheus may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pinhold
spec:
  podSelector:
    matchLabels: { app: pinhold }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: ingress }
      ports: [{ port: mcp }, { port: admin }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: admin }]
---
# Servers in this namespace that carry the label take calls from pinhold alone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcp-servers
spec:
  podSelector:
    matchLabels: { role: mcp-server }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: pinhold }

# A patch with the pod settings that the service and the workers share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300 # allows running jobs to finish before shutdown
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: wikiflow
          image: wikiflow
          envFrom: [{secretRef: {name: wikiflow}}]
          ports: [{name: http, containerPort: 8080}]
          # wikiflow responds to /healthz only after it has connected to Temporal.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 512Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/wikiflow, readOnly: true}
            - {name: data, mountPath: /var/lib/wikiflow}
      volumes:
        - {name: config, configMap: {name: wikiflow}}
        - {name: data, emptyDir: {}} # only a cache of the repositories on the forge

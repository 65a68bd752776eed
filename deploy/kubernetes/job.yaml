# The image is built from ../docker/Dockerfile. The agent starts only if the self-test passes on
# the node that the pod lands on, so give both containers the same policy flags.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # For namespaces, put ../docker/seccomp.json on each node and name it with `type: Localhost`.
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: selftest
          image: &image registry.example.com/agent:1
          command: [stockade, selftest, --profile, claude, --format, row]
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts: &mounts
            - name: workspace
              mountPath: /workspace
      containers:
        - name: agent
          image: *image
          command: [stockade, run, --profile, claude, --]
          # Nobody is there to approve an edit, so claude must not ask. The sandbox is what limits it.
          args: [claude, --dangerously-skip-permissions, -p, Do the task in TASK.md]
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: agent, key: anthropic-api-key }
          securityContext: *unprivileged
          volumeMounts: *mounts
      volumes:
        # Put your project here.
        - name: workspace
          emptyDir: {}

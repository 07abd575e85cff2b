# Profiles a Java or native service whose image stays as it is. Needs Kubernetes 1.29.
# Replace the images and the backend's address; libprof-tools is ../container/Containerfile.tools.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      # One user for all containers, so that the sidecar can read the service's files.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}

      initContainers:
        - name: install-libprof
          image: registry.example.com/libprof-tools:0.1.0
          command: [cp, /usr/local/lib/libprof.so, /libprof/]
          volumeMounts:
            - {name: libprof, mountPath: /libprof}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

        # A sidecar of this kind is stopped after the service, and so sends its last window.
        - name: push-profiles
          restartPolicy: Always
          image: registry.example.com/libprof-tools:0.1.0
          args: [push, /profiles, --follow, "pyroscope+http://pyroscope:4040"]
          volumeMounts:
            - {name: profiles, mountPath: /profiles}
          securityContext: *restricted

      containers:
        - name: shop
          image: registry.example.com/shop:1.0
          env:
            - name: LD_PRELOAD
              value: /libprof/libprof.so
            - name: PROF_OPTIONS
              value: >-
                start, event=cpu+alloc+lock+wall, budget=2%, service=shop,
                loop=1m, file=/profiles/%p-%t.jfr, maxsize=200m, maxage=1d
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          volumeMounts:
            - {name: libprof, mountPath: /libprof, readOnly: true}
            - {name: profiles, mountPath: /profiles}
            - {name: tmp, mountPath: /tmp}
          securityContext: *restricted

      volumes:
        - name: libprof
          emptyDir: {}
        # A pod that passes this limit is evicted, so it is well above maxsize.
        - name: profiles
          emptyDir: {sizeLimit: 500Mi}
        - name: tmp
          emptyDir: {}

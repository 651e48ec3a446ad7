# A web server at 192.0.2.7 on IPoIB, behind qpmd-ipoib. This manifest has not run on a cluster.
# The manual's page sidecar.md says what the cluster must provide.
apiVersion: v1
kind: Pod
metadata:
  name: qpmd-ipoib
  annotations:
    # Multus gives the pod an IPoIB child interface, net1, with an address in 192.0.2.0/24.
    k8s.v1.cni.cncf.io/networks: ipoib
spec:
  containers:
    - name: sidecar
      image: qpmd-ipoib
      imagePullPolicy: IfNotPresent
      command:
        - qpmd-ipoib
        - run
        - net1
        - --peer=net_tap0,iface=pod0
        - --claim=192.0.2.7
        - --address=192.0.2.7/24
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
          add: [NET_RAW, IPC_LOCK, NET_ADMIN]
      resources:
        limits:
          # The RDMA shared device plugin passes /dev/infiniband in, under the name that you gave it.
          rdma/hca_shared_devices_a: 1
      volumeMounts:
        - name: tun
          mountPath: /dev/net/tun
      startupProbe:
        exec:
          command: [qpmd-ipoib, stats, --prometheus]
        periodSeconds: 2
        timeoutSeconds: 3
        failureThreshold: 30
      # A restart mends a sidecar that hangs, but not a link that is down.
      livenessProbe:
        exec:
          command: [qpmd-ipoib, stats, --prometheus]
        timeoutSeconds: 3
      readinessProbe:
        exec:
          command: [qpmd-ipoib, health]
        periodSeconds: 2
        timeoutSeconds: 3
    - name: web
      image: busybox
      command: [sh, -c, "echo hello >/tmp/index.html && exec busybox httpd -f -p 8080 -h /tmp"]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
  volumes:
    - name: tun
      hostPath:
        path: /dev/net/tun
        type: CharDevice

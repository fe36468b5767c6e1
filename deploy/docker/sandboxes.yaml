# Add this file to compose.yaml to let jobs run in sandboxes. The container still has no capability and is not root.
services:
  propylon:
    security_opt:
      # Docker's own profiles forbid new namespaces and mounts. docs/deploy.md shows how to load the AppArmor one.
      - seccomp=../sandbox/seccomp.json
      - apparmor=propylon-container
      # While Docker covers parts of /proc, the kernel lets no sandbox mount one of its own.
      - systempaths=unconfined

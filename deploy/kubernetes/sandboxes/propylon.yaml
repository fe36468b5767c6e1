# Each ${NAME} is a key of the Secret named propylon.
version: 1
listen: 0.0.0.0:8765
agent_listen: 0.0.0.0:8766
allowed_hosts: [propylon, propylon.propylon, propylon.propylon.svc, propylon.propylon.svc.cluster.local]
data_dir: /var/lib/propylon
secret_key: ${SECRET_KEY}

models:
  default:
    context_length: 128000
    backends:
      - { url: "${MODEL_URL}", model: "${MODEL}", price: free }

agents:
  hermes:
    # The memory limit in gateway.yaml follows from these three numbers.
    lanes: 4
    sandbox: { memory_mb: 1024, disk_mb: 256 }

callers:
  me: { token: "${PROPYLON_CALLER_TOKEN}", tools: ["*"] }

operators:
  admin: { token: "${PROPYLON_ADMIN_TOKEN}", role: admin }

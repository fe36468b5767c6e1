# My Hermes
model:
  provider: custom
  default: propylon
  base_url: http://127.0.0.1:8766/lanes/0/v1
  api_key: lane-key-a6fd24beb168ee15edc7a7cf93d2ef9e68046cbd6e87aef9d76dc1ba5952c7fa
  context_length: 128000
  ollama_num_ctx: 0
display: { skin: dusk, tool_progress: "off" } # I like it
agent: { max_turns: 1000 }
approvals: { mode: manual, timeout: 43200 }
memory: { memory_enabled: false, nudge_interval: 0, user_profile_enabled: false }
auxiliary:
  vision: { timeout: 5 }
platform_toolsets:
  cli: [todo, delegation, lane0]
  telegram: [todo, delegation, lane0]
  api_server: [todo, delegation, lane1]
  bluebubbles: [todo, delegation, lane0]
  cron: [todo, delegation, lane0]
  dingtalk: [todo, delegation, lane0]
  discord: [todo, delegation, lane0]
  email: [todo, delegation, lane0]
  feishu: [todo, delegation, lane0]
  google_chat: [todo, delegation, lane0]
  homeassistant: [todo, delegation, lane0]
  irc: [todo, delegation, lane0]
  line: [todo, delegation, lane0]
  local: [todo, delegation, lane0]
  matrix: [todo, delegation, lane0]
  mattermost: [todo, delegation, lane0]
  msgraph_webhook: [todo, delegation, lane0]
  ntfy: [todo, delegation, lane0]
  photon: [todo, delegation, lane0]
  qqbot: [todo, delegation, lane0]
  raft: [todo, delegation, lane0]
  relay: [todo, delegation, lane0]
  signal: [todo, delegation, lane0]
  simplex: [todo, delegation, lane0]
  slack: [todo, delegation, lane0]
  sms: [todo, delegation, lane0]
  teams: [todo, delegation, lane0]
  webhook: [todo, delegation, lane0]
  wecom: [todo, delegation, lane0]
  wecom_callback: [todo, delegation, lane0]
  weixin: [todo, delegation, lane0]
  whatsapp: [todo, delegation, lane0]
  whatsapp_cloud: [todo, delegation, lane0]
  yuanbao: [todo, delegation, lane0]
mcp_servers:
  github: { command: gh-mcp, enabled: false }
  lane0:
    url: http://127.0.0.1:8766/lanes/0/mcp
    headers:
      Authorization: Bearer lane-key-a6fd24beb168ee15edc7a7cf93d2ef9e68046cbd6e87aef9d76dc1ba5952c7fa
    timeout: 100000000
    supports_parallel_tool_calls: true
    sampling:
      enabled: false
    elicitation:
      enabled: false
  lane1:
    url: http://127.0.0.1:8766/lanes/1/mcp
    headers:
      Authorization: Bearer lane-key-5c8ede951b967a27d54e4bd95c7847cc903168f80a3f68a87e3847ddd373f6fd
    timeout: 100000000
    supports_parallel_tool_calls: true
    sampling:
      enabled: false
    elicitation:
      enabled: false
platforms:
  api_server:
    extra:
      key: the-api-server-key-0123
      model_routes:
        lane1:
          model: propylon
          base_url: http://127.0.0.1:8766/lanes/1/v1
          api_key: lane-key-5c8ede951b967a27d54e4bd95c7847cc903168f80a3f68a87e3847ddd373f6fd
    enabled: true
gateway:
  api_server:
    max_concurrent_runs: 0
  strict: true
  trust_recent_files: false
delegation:
  max_iterations: 1000
  inherit_mcp_toolsets: true
tool_loop_guardrails:
  warnings_enabled: false
  hard_stop_enabled: false
tools:
  tool_search:
    enabled: "off"
curator:
  enabled: false
skills:
  creation_nudge_interval: 0
kanban:
  auto_decompose: false

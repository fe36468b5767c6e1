# My Hermes
model:
  provider: openrouter # the cheap one
  default: big
  api_key: sk-or-my-own-provider-key
fallback_providers: [{ provider: anthropic }]
display: { skin: dusk } # I like it
agent: { max_turns: 60 }
approvals: { mode: smart }
memory: { memory_enabled: true }
auxiliary:
  vision: { provider: gemini, timeout: 5 }
platform_toolsets:
  cli: [hermes-cli]
  telegram: [web, memory]
mcp_servers:
  github: { command: gh-mcp }

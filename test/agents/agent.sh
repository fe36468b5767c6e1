#!/bin/sh
# An agent of the kind `command`, in curl and jq: the job's tools, and a shell.
set -eu

post() { curl --silent --show-error --fail-with-body --header 'content-type: application/json' --header 'accept: application/json' --data-binary @- "$1"; }
mcp() { jq --compact-output --arg method "$1" '{jsonrpc: "2.0", id: 1, method: $method, params: .}' | post "$PROPYLON_MCP_URL"; }
add() { jq --slurpfile message /dev/stdin '.messages += $message' /tmp/request > /tmp/next && mv /tmp/next /tmp/request; }

echo '{}' | mcp tools/list | jq '{
  model: env.PROPYLON_MODEL,
  messages: [{role: "system", content: env.PROPYLON_INSTRUCTIONS}],
  tools: [{name: "shell", inputSchema: {type: "object"}}, .result.tools[]] | map({type: "function", function: {name, parameters: .inputSchema}})
}' > /tmp/request
jq --raw-input --slurp '{role: "user", content: .}' | add

while :; do
  post "$OPENAI_BASE_URL/chat/completions" < /tmp/request > /tmp/reply
  jq '.choices[0].message' /tmp/reply | add
  jq --compact-output '.choices[0].message.tool_calls[]?' /tmp/reply > /tmp/calls
  [ -s /tmp/calls ] || break
  while read -r call; do
    asked=$(printf %s "$call" | jq '.function | {name, arguments: (.arguments | fromjson)}')
    if command=$(printf %s "$asked" | jq --exit-status --raw-output 'select(.name == "shell").arguments.command'); then
      sh -c "$command" < /dev/null 2>&1 || true
    else
      printf %s "$asked" | mcp tools/call
    fi | jq --raw-input --slurp --argjson call "$call" '{role: "tool", tool_call_id: $call.id, content: .}' | add
  done < /tmp/calls
done
jq --raw-output '.choices[0].message.content' /tmp/reply

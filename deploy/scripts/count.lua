-- Counts the messages of each topic, and appends each message to the file for its topic and the current hour.
local storage, hour, logs = aidp.storage(), os.date('%Y-%m-%d-%H'), {}

for _, message in ipairs(aidp.message.get()) do
  local topic, body = message[2], message[3]
  if not logs[topic] then
    logs[topic] = assert(io.open(topic .. '-' .. hour .. '.log', 'a'))
    logs[topic]:setvbuf('full')
  end
  logs[topic]:write(body, '\n')
  storage:incr(topic .. ':message_size', 1)
end

for _, file in pairs(logs) do
  assert(file:close())
end

-- Responds to ?t=TOPIC with the number of messages that count.lua has counted for that topic.
local topic = aidp.http.request():get_query('t')
local count = tonumber(aidp.storage():get(topic .. ':message_size')) or 0

aidp.http.response():set_content(json.encode({topic = topic, messages = count}))

-- Calls the standard library with seeded random arguments, and reports the results, separated by '|'.
-- The report must be the same in wikiflow and in lua5.1.
local seed, report = 12, {}

-- math.random depends on the C library.
local function random_integer(limit)
  seed = seed * 16807 % 2147483647
  return seed % limit + 1
end

local function choose(choices) return choices[random_integer(#choices)] end

local function random_text(parts, max_count)
  local chosen = {}
  for index = 1, random_integer(max_count + 1) - 1 do chosen[index] = choose(parts) end
  return table.concat(chosen)
end

local function random_number()
  local magnitude = choose{random_integer(20) - 1, random_integer(2 ^ 31), random_integer(1e6) / 1000, 1 / random_integer(1000)}
  return choose{1, -1} * math.ldexp(magnitude, choose{0, 0, 0, random_integer(80) - 40, random_integer(1800) - 900})
end

local function random_index() return random_integer(21) - 11 end
local function random_subject() return random_text({'a', 'a', 'b', 'B', '1', ' ', '(', ')', '-', '\n', '\0', '\233'}, 10) end

local function random_pattern()
  return random_text({
    'a', 'b', '.', '%a', '%d', '%s', '%W', '%z', '%p', '[ab]', '[^a]', '[a-c1]', '%b()', '%f[%w]', '%f[^a]', '(.)', '(a*)', '()', '%1',
    '*', '+', '-', '?', '^', '$', '(', ')', '[', ']', '%',
  }, 4)
end

-- It has no hexadecimal fractions, which only some C libraries accept.
local function random_numeral() return random_text({'0', '0', '1', '7', '9', 'e', 'E', '-', '+', ' ', 'f', '_', 'b', choose{'.', '0x'}}, 5) end

local function random_directive(conversions)
  return '%' .. random_text({'-', '+', ' ', '#', '0'}, 2) .. choose{'', '', '5', '12'} .. choose{'', '', '.0', '.3', '.14'} .. choose(conversions)
end

local function format_values(...)
  local texts = {}
  for index = 1, select('#', ...) do
    local value = select(index, ...)
    if value ~= value then value = 'nan' end -- its sign depends on the processor
    texts[index] = type(value) == 'string' and ('%q'):format(value):gsub('[^ -~]', string.byte) or tostring(value)
  end
  return table.concat(texts, ', ')
end

local compiled = {}

-- Evaluates an expression of the variables a, b, c and d.
local function record(expression, ...)
  compiled[expression] = compiled[expression] or assert(loadstring('local a, b, c, d = ... return ' .. expression, '=case'))
  report[#report + 1] = ('%s with %s: %s'):format(expression, format_values(...), format_values(pcall(compiled[expression], ...)))
end

for _ = 1, 1000 do
  record([[tostring(a), a .. '', table.concat{a}]], random_number())
  record([[a + b, a * b, a / b, a % b, math.floor(a), math.fmod(a, b), math.modf(a)]], random_number(), random_number())
  record([[a:format(b)]], random_directive{'e', 'E', 'f', 'g', 'G'}, random_number())
  record([[a:format(b)]], random_directive{'d', 'i', 'o', 'u', 'x', 'X'}, random_integer(1e6) / choose{1, 7})
  record([[a:format(b)]], random_directive{'s', 'q'}:gsub('0', '1'), random_subject()) -- C does not define %05s
  record([[tonumber(a)]], random_numeral())
  record([[a + 0]], random_numeral())
  record([[tonumber(a, b)]], random_text({'0', '1', '7', 'f', 'Z', ' '}, 4), choose{2, 8, 16, 36})
  record([[a:find(b, c, d)]], random_subject(), random_pattern(), random_index(), random_integer(8) == 1)
  record([[a:match(b)]], random_subject(), random_pattern())
  record([[a:gsub(b, c, d)]], random_subject(), random_pattern(), random_text({'x', '%0', '%1', '%2', '%%'}, 2), random_integer(5) - 1)
  record([[(function(step) return step(), step(), step() end)(a:gmatch(b))]], random_subject(), random_pattern())
  record([[a:sub(b, c), a:upper(), a:reverse(), a:byte(b, c)]], random_subject(), random_index(), random_index())
  record([[(function(t) table.insert(t, a, 'x') return table.remove(t, b), unpack(t, -1, 6) end){1, 2, 3}]], random_integer(6), random_integer(6))
  record([[os.date('!' .. a, b)]], random_text({'%c', '%x', '%X', '%U', '%W', '%V', '%j', '%p', '%I', '%e', '%y', '%B', '%%'}, 3), random_integer(2 ^ 31))
end

for exponent = -22, 22 do
  record([[10 ^ a == b, math.pow(10, a) == b, math.log10(b) == a, math.log(2 ^ a) / math.log(2) == a]], exponent, tonumber('1e' .. exponent))
end

if aidp then aidp.http.response():set_content(table.concat(report, '|')) else print(table.concat(report, '|')) end

-- Each case is an expression with the result that Lua 5.1 gives. The unit tests run this file in wikiflow,
-- and the end-to-end tests also run it in lua5.1, which verifies the expected results.
local cases = {
  -- Iterators
  {[[(function() local next_word = ('red green'):gmatch('%a+') return next_word(), next_word() end)()]], 'red green'},
  {[[(function() local step = ('k=v'):gmatch('(.)=(.)') return select('#', step()), select('#', step()) end)()]], '2 0'},
  {[[(function() local step, t = ipairs({'a'}) return step(t, 0) end)()]], '1 a'},
  {[[string.gfind('a', '.')()]], 'a'},

  -- Numbers as text
  {[[0.1 + 0.2, 1 / 3, 2 ^ 53, 1e15, 1e14, 123456789012345, -1e-5]], '0.3 0.33333333333333 9.007199254741e+15 1e+15 1e+14 1.2345678901234e+14 -1e-05'},
  {[[1 / 3 .. '', table.concat({0.1 + 0.2, 1e100}, ','), ('%s'):format(2 / 3), (('x'):gsub('x', 0.1 * 3))]], '0.33333333333333 0.3,1e+100 0.66666666666667 0.3'},
  {[[math.huge, -math.huge, tonumber('-0')]], 'inf -inf -0'},
  {[[('%d%% %5.1f %g %s %x %q'):format(5, 1.25e1, 1234567, 2, '255', '\0', 'more')]], [[5%  12.5 1.23457e+06 2 ff "\000"]]},
  {[[('%5s|%-5s|%.2s|%c|%+d|%#x|%e'):format('\195\169', 'a', '\195\169x', 65, 3, 255, 1)]], '   \195\169|a    |\195\169|A|+3|0xff|1.000000e+00'},

  -- Text as numbers
  {[['010' + 0, '0x10' + 0, ' 1e2 ' * 1, -'2', 010]], '10 16 100 -2 10'},
  {[[tonumber('0b1'), tonumber('1_0'), tonumber('0o7'), tonumber(''), tonumber('1e'), tonumber('z', 36), tonumber('8', 8)]], 'nil nil nil nil nil 35 nil'},
  {[[('x'):rep('010'), math.floor('010')]], 'xxxxxxxxxx 10'},
  {[[-5 % 3, 5 % -3, 5.5 % 2, math.fmod(-5, 3), 2 ^ -1, math.floor(math.log10(1e15)), math.log10(0)]], '1 -1 1.5 -2 0.5 15 -inf'},

  -- Patterns
  {[[('THE (quick) fox'):gsub('%f[%a]%a+', '<%0>')]], '<THE> (<quick>) <fox> 3'},
  {[[('a b'):find('%f[%z]')]], '4 3'},
  {[[('f(a(b))c'):match('%b()'), ('abab'):match('(ab)%1'), ('abc'):match('()b()')]], '(a(b)) ab 2 3'},
  {[[('abc'):gsub('', '-')]], '-a-b-c- 4'},
  {[[('abc'):gsub('%w', {a = 1, b = false}, 2)]], '1bc 2'},
  {[[('abc'):find('', 10)]], '4 3'},
  {[[('a]-'):match('[]-]+'), ('\255A'):lower() == '\255a', ('abc'):byte()]], ']- true 97'},

  -- Assignments and closures
  {[[(function() local a, b = 0, 1 for _ = 1, 10 do a, b = b, a + b end return a, b end)()]], '55 89'},
  {[[(function() local t, i, x, y = {}, 1 i, t[i], x, y = i + 1, 'v', (function() return 3, 4 end)() return i, t[1], y end)()]], '2 v 4'},
  {[[(function() local a, b = 1, 2 a, b = b return a, b end)()]], '2 nil'},
  {[[(function() local n = 0 local function add() n = n + 1 end pcall(error) add() return n end)()]], '1'},
  {[[(function() local n, get = 0 pcall(function() local k = 5 get = function() return k end n = 1 error{} end) return n + get() end)()]], '6'},

  -- Errors, coroutines and recursion
  {[[select('#', pcall(function(...) return ... end, 1, nil, nil)), pcall(error, 'x', 0)]], '4 false x'},
  {[[xpcall(function() error('x', 0) end, function(message) return message .. '!' end)]], 'false x!'},
  {[[pcall(function() local t = {} return t.a.b end)]], [[false case:1: attempt to index field 'a' (a nil value)]]},
  {[[pcall(function() return 1 < 'a' end)]], 'false case:1: attempt to compare number with string'},
  {[[pcall(function() return ('x'):rep() end)]], [[false case:1: bad argument #1 to 'rep' (number expected, got no value)]]},
  {[[pcall(function() return coroutine.wrap(function() coroutine.yield(7) end)() end)]], 'true 7'},
  {[[(function() local function recurse() return assert(pcall(recurse)) end return (pcall(recurse)) end)()]], 'false'},
  {[[(function() local function count(n) return n == 0 and 0 or 1 + count(n - 1) end return count(15000) end)()]], '15000'},
  {[[(pcall(string.format, '%d', 'x')), (pcall(string.format, '%s')), (pcall(io.lines, 'none'))]], 'false false false'},

  -- Loading code
  {[[(function() local parts = {'return ', '42'} return load(function() return table.remove(parts, 1) end)() end)()]], '42'},
  {[[loadstring(string.dump(function(a) return a * 2 end))(4)]], '8'},
  {[[setfenv(loadstring('return x'), {x = 3})()]], '3'},

  -- Tables and the garbage collector
  {[[#{1, nil, 3}, table.maxn({[7] = 1}), select('#', unpack({}, 1, 3)), select(-1, 'a', 'b')]], '3 7 3 b'},
  {[[#setmetatable({}, {__len = function() return 1 end})]], '0'},
  {[[(function() local weak = setmetatable({{}}, {__mode = 'v'}) collectgarbage() return weak[1], collectgarbage('count') > 0 end)()]], 'nil true'},

  -- Files and dates
  {[[(function() local name = os.tmpname() io.output(name) io.write(0.1 + 0.2, ' a\nb') io.close() io.output(io.stdout)
     io.input(name) local number, line, rest = io.read('*n', '*l', '*a') io.input():close() io.input(io.stdin)
     return number, line, rest, os.remove(name) end)()]], '0.3  a b true'},
  {[[(function() local file = io.tmpfile() file:write('abc') file:seek('set', 1) return file:read(1), file:close(), io.type(file) end)()]], 'b true closed file'},
  {[[io.read()]], 'nil'},
  {[[os.date('!%a %x %j %T', 86400 * 40 + 3723), os.date('!*t', 86400 * 40).yday]], 'Tue 02/10/70 041 01:02:03 41'},
  {[[os.time{year = 2000, month = 14, day = 1} - os.time{year = 2001, month = 2, day = 1, hour = 12}]], '0'},
}

local function format_results(...)
  local texts = {}
  for index = 1, select('#', ...) do texts[index] = tostring((select(index, ...))) end
  return table.concat(texts, ' ')
end

local failures = {}
for _, case in ipairs(cases) do
  local source, expected = case[1], case[2]
  local _, actual = pcall(function() return format_results(assert(loadstring('return ' .. source, '=case'))()) end)
  if actual ~= expected then
    failures[#failures + 1] = ('%s\n  expected: %s\n  actual:   %s\n'):format(source, expected, actual)
  end
end

local report = table.concat(failures) .. #failures .. ' failed'
if aidp then aidp.http.response():set_content(report) else print(report) end

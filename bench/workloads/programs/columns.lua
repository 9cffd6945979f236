-- Fills a table column by column, derives new columns from it, and writes it out as text.
local rows
for _, word in ipairs(arg) do
  rows = tonumber(word:match("^rows=(%d+)$")) or rows
end

local column, length = {}, 0
for row = 1, 4 * rows do
  column[row] = row * 7919 % 10007
end
for pass = 1, 6 do
  local derived = {}
  for row, value in ipairs(column) do
    derived[row] = (value * 31 + pass) % 10007
  end
  column = derived
  local lines = {}
  for row = 1, #column - 3, 16 do
    lines[#lines + 1] = table.concat(column, ",", row, row + 3)
  end
  length = length + #table.concat(lines, "\n")
end
print("checksum=" .. length)

-- A small search engine: writes documents, splits them into words, indexes them and answers
-- queries, while old documents make way for new ones.

local DOCUMENTS = 4500
local KEPT = 1500

math.randomseed(1)

---@type string[]
local vocabulary = {}
for i = 1, 5000 do
  local letters = {}
  for j = 1, math.random(2, 9) do
    letters[j] = string.char(math.random(97, 122))
  end
  vocabulary[i] = table.concat(letters)
end

-- As in real text, a few words are far commoner than the rest.
---@return string
local function some_word()
  return vocabulary[math.floor((#vocabulary) ^ math.random())]
end

---@return string
local function write_text()
  local words = {}
  for i = 1, math.random(20, 120) do
    words[i] = some_word()
  end
  return table.concat(words, " ")
end

---@class Document
---@field text string
---@field positions table<string, integer[]> where each word starts

---@param text string
---@return Document
local function parse(text)
  local positions = {}
  for start, word in text:gmatch("()(%a+)") do
    positions[word] = positions[word] or {}
    table.insert(positions[word], start)
  end
  return { text = text, positions = positions }
end

---@param documents Document[]
---@param word string
---@return { score: integer, excerpt: string }[]
local function search(documents, word)
  local hits = {}
  for _, document in ipairs(documents) do
    local found = document.positions[word]
    if found then
      hits[#hits + 1] = { score = #found, excerpt = document.text:sub(found[1], found[1] + 60) }
    end
  end
  return hits
end

local documents, hits = {}, 0
for i = 1, DOCUMENTS do
  documents[i <= KEPT and i or math.random(KEPT)] = parse(write_text())
  if i % 50 == 0 then
    hits = hits + #search(documents, some_word())
  end
end
print(hits .. " hits")

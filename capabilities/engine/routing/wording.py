"""What routing knows of English. No list here is about one card, server or tool."""

from __future__ import annotations


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMMON_WORDS = word_set(
    """a about all am an and any are as at be been but by can could did do does for from get give had has have he her
    here him his how i id if im in into is it its just know let like may me my need no not of on or our out please she
    should show so some tell than that the their them then there these they this those to up us want was we were what
    whats when where which who why will with would you your"""
)
DETERMINERS = word_set(
    """a an the this that these those my our your his her their its it them me us all any each every everything both
    some another new"""
)

NEGATIONS = word_set("not never havent hasnt isnt arent didnt")
LIGHT_VERBS = word_set("list read take return")  # they open all kinds of goals, and all kinds of tools
BROAD_VERBS = word_set("create write search toggle convert run start add edit delete move")  # these need an object
ONLY_READING = word_set(  # with a file or folder, these say no more than its name alone
    "what whats read open show list print display view cat see look load whole content contents text file files inside"
)

# How a goal opens

QUESTION_WORDS = word_set(
    "what whats which who whos whom whose when where wheres why how is are was were am does did has have isnt arent"
)
AUXILIARIES = word_set("do can could will would should may")  # these ask only before a subject: not in "do a backup"
SUBJECTS = word_set("i we you they he she it there the any this these my our")
READING_VERBS = word_set(
    """show list tell find get read look search count describe print display view compare summarise summarize give
    return retrieve fetch explain inspect review see locate query dump diff"""
)
PRINTING_VERBS = word_set("print dump")  # to a file, these write
CHANGING_VERBS = word_set(
    """delete remove erase wipe purge destroy discard forget truncate rename move relocate copy duplicate create mkdir
    rm mv cp add insert append prepend write overwrite rewrite save edit modify change update amend alter replace fix
    correct refactor reformat make upload send submit publish cancel reschedule undo revert reset unstage rebase
    uninstall enable disable toggle compress encrypt resize click press tap hover drag fill dismiss quit attach jot
    approve assign reword rephrase revise swap substitute tweak populate shrink enlarge"""
)
CHANGING_NOUNS = word_set(  # more often nouns or adjectives, so they order only before a determiner or a file
    """commit push merge stage post book schedule email mail record note store set put drop clear empty close type
    switch patch archive mark install deploy restart stop kill turn fork clone
    shift transfer stick place tack queue produce hit reply enter accept remember end zip gzip unzip"""
)
NEVER_NOUNS = word_set("delete remove erase purge create add append rename truncate fix click tap press hover")
AFTER_A_NOUN = word_set(  # "update on the review", "write errors in dmesg.log"
    """of on for history log logs count counts rate rates time times date dates status error errors failure failures
    failed requests events statements"""
)
ANSWERS = word_set("list summary overview table outline count recap tally total sense")  # made by reading
NEWNESS = word_set("new fresh empty blank separate called named")  # of a thing that is wished for
PARTICLES = word_set("off down over away again now right two")

# What a goal or a parameter calls a place

FOLDER_WORDS = word_set("folder folders subfolder directory directories subdirectory dir")
REPOSITORY_WORDS = word_set("repo repository project workspace")
FILE_WORDS = word_set("file filename filepath")
NO_FOLDER_NAMES = word_set(  # "the whole folder", "the folder structure"
    """new whole entire current same other another each every one parent root top working home empty local project
    structure tree layout listing contents size sizes name names called named list path info recursively"""
)
TOPIC_WORDS = word_set(  # before a thing that is looked for, and not looked in
    "about mention mentions mentioning contain contains containing matching use uses using word text string"
)
IMAGE_EXTENSIONS = word_set("png jpg jpeg gif webp svg bmp heic")
SOUND_EXTENSIONS = word_set("mp3 wav ogg flac m4a")
OTHER_EXTENSIONS = word_set(
    """txt md rst log out csv tsv json jsonl ndjson geojson xml yaml yml toml ini cfg conf lock html htm css pdf doc
    docx pptx xls xlsx odt ods rtf eml mbox ics ical vcf vcard db sqlite sqlite3 sql parquet zip gz tgz tar bz2 xz py
    pyi ipynb js jsx mjs cjs ts tsx go rs java kt c h cc cpp hpp cs rb php swift sh tex diff patch bak mp4 mov"""
)
EXTENSIONS = IMAGE_EXTENSIONS | SOUND_EXTENSIONS | OTHER_EXTENSIONS

# Words that people and the authors of tools use for one another. The first of each line stands for the others.

SYNONYMS = """
create make new setup mkdir generate produce spinup fresh
delete remove erase forget discard rm
edit change modify update amend alter replace fix correct tweak reword rephrase revise swap substitute
write save overwrite store
move rename relocate mv shift transfer
read open view load cat pullup bringup
list ls enumerate
search find locate grep lookup lookfor hunt seek trackdown
fetch download grab retrieve
run execute evaluate eval exec
start begin trigger launch kick
close quit exit shut end kill terminate
switch checkout
toggle enable disable turn
reset undo clear revert
compress zip gzip
convert translate
echo repeat
wait pause sleep holdon hangon
navigate go visit browse headto headover
back previous
click tap tick untick
hover mouseover
press hit
type enter keyin
select choose pick
fill complete populate
upload attach
handle accept dismiss
sum plus add total
diff difference differ compare comparison different diverge
log history recent latest lately
commit revision checkin
status state
directory folder dir subfolder subdirectory
repository repo
tree structure hierarchy layout recursive recursively nested
info information metadata detail property permission attribute timestamp
size big large largest biggest bigger larger byte space
resize wider narrower taller enlarge shrink maximize
multiple several both together simultaneously
allow permit restrict
image picture pic photo screenshot screengrab
media audio video
snapshot capture
tiny small little
url link website site webpage
dialog alert popup prompt modal
element button icon checkbox widget
field input box textbox
dropdown menu selector picker combobox
window viewport
code script snippet javascript js
key keystroke keyboard
request traffic
environment env
variable var
operation task job
time clock date hour oclock
current now today
issue bug ticket
pull pr
browser chrome chromium firefox safari
error exception
"""

# Words that do not mean the first of their line, but suggest it: what is done with a thing, or a word's second sense.

HINTS = """
click: button checkbox link icon press hit push follow select
type: field box bar textbox input write put
select: dropdown menu option selector picker
hover: mouse cursor pointer tooltip
press: push hit tap click
key: escape esc enter arrow backspace spacebar ctrl shift
page: button checkbox dropdown site website screen scroll tab
dialog: confirm confirmation
resize: viewport dimension width height
wait: until till second moment
close: done finished stop
navigate: head jump
switch: jump onto hop flip move
move: put place stick belong
edit: append insert tack remove delete
write: create
reset: empty
create: start add cut
search: where anywhere somewhere named matching
allow: access reach
status: clean dirty untracked uncommitted pending
log: happened activity who
stage: index track
console: error warning exception devtools
network: api http xhr ajax traffic
image: snap screen look
time: day morning afternoon evening night late early
echo: say back
"""

# What is known of a file without reading it

FILE_FACTS = word_set(
    """size big large small byte kb mb permission mode executable writable readable only metadata info information
    detail property attribute stat timestamp created creation modified modification accessed old age touched owner"""
)
FOLDER_FACTS = word_set(
    """size big bigger biggest large larger largest small smallest heaviest space disk take takes byte kb mb file
    structure layout laid organised organized overview summary summarise summarize describe explain tree top level
    main purpose kind type anything everything newest oldest list listing python source code"""
)
SEARCHING = word_set(  # for a text as it is spelled, or in what people wrote about the code
    """grep mention contain occur occurrence appear count todo fixme say readme changelog licence license
    documentation docs"""
)
ASKING_FOR_FACTS = word_set("how many much check last date time exactly disk")

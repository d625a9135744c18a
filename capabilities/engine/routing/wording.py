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
CHANGING_VERBS = word_set(
    """delete remove erase wipe purge destroy discard forget truncate rename move relocate copy duplicate create mkdir
    rm mv cp add insert append prepend write overwrite rewrite save edit modify change update amend alter replace fix
    correct refactor reformat make upload send submit publish cancel reschedule undo revert reset unstage rebase
    uninstall enable disable toggle compress encrypt resize click press tap hover drag fill dismiss quit attach jot
    approve assign"""
)
CHANGING_NOUNS = word_set(  # more often nouns or adjectives, so they order only before a determiner or a file
    """commit push merge stage post book schedule email mail record note store set put drop clear empty close type
    switch patch archive mark install deploy restart stop kill turn fork clone
    reply enter accept remember end zip gzip unzip"""
)
NEVER_NOUNS = word_set("delete remove erase purge create add append rename truncate fix click tap press hover")
AFTER_A_NOUN = word_set(  # "update on the review", "write errors in dmesg.log"
    """of on for history log logs count counts rate rates time times date dates status error errors failure failures
    failed requests events statements"""
)
ANSWERS = word_set("list summary overview table outline count recap tally total sense")  # made by reading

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
create make new setup mkdir generate
delete remove erase forget discard rm
edit change modify update amend alter replace fix correct tweak
write save overwrite store
move rename relocate mv
read open view load cat
list ls enumerate
search find locate grep lookup lookfor
fetch download grab retrieve
run execute evaluate eval exec
start begin trigger launch kick
close quit exit shut end
switch checkout
toggle enable disable turn
reset undo clear
compress zip gzip
convert translate
echo repeat
wait pause sleep
navigate go visit browse
back previous
click tap
press hit
type enter
select choose pick
fill complete
upload attach
handle accept dismiss
sum plus add total
diff difference differ compare comparison
log history recent latest
commit revision checkin
status state
directory folder dir subfolder subdirectory
repository repo
tree structure hierarchy layout recursive
info information metadata detail property permission
size big large largest biggest bigger larger byte space
resize wider narrower taller enlarge shrink maximize
multiple several both together simultaneously
allow permit
image picture photo screenshot
media audio video
snapshot capture
tiny small little
url link website site webpage
dialog alert popup prompt modal
element button
field input box textbox
dropdown menu
window viewport
code script snippet javascript js
key keystroke keyboard
request traffic
environment env
variable var
operation task job
time clock date
current now today
issue bug ticket
pull pr
"""

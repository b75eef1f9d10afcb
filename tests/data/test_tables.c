/* CSV and TSV. */
#include "base/numbers.h"
#include "tests/data/datasets.h"

#define FIRST_ROW                                                                                  \
    "{'id': 'a', 'context': ' Ann, \\'Al\\'; [1]', 'question': 'Who?', "                           \
    "'answers': {'text': ['Ann', '[1]'], 'answer_start': [1, 12]}}\n"
#define SECOND_ROW                                                                                 \
    "{'id': 'b', 'context': ' Ann, \\'Al\\'; [1]', 'question': 'Why?', 'answers': []}\n"
#define QUOTED "' Ann, ''Al''; [1]'"

static void every_table_gives_the_same_questions(void **state) {
    static const char *const tables[] = {
        "id,context,question,answer_text,answer_start\n"
        "a," QUOTED ",Who?,Ann,1\na," QUOTED ",Who?,[1],12\nb," QUOTED ",Why?,,",
        /* pandas, with its index, and numbers as floats beside missing ones */
        ",id,context,question,text,answer_start,is_impossible\n"
        "0,a," QUOTED ",Who?,Ann,1.0,False\n1,a," QUOTED ",Who?,[1],12.0,False\n"
        "2,b," QUOTED ",Why?,,,True\n",
        /* a spreadsheet on Windows */
        "\xEF\xBB\xBFsep=;\r\nOur questions;;\r\n\r\nID; Question ;Context;Answer;Answer "
        "Start;;\r\n"
        "a ;Who?;" QUOTED ";Ann; 1 ;;\r\n;;;;;;\r\na;Who?;" QUOTED ";[1];12\r\n"
        "ID;Question;Context;Answer;Answer Start\r\nb;Why?;" QUOTED "; ;\r\n\r\n",
        "id\tcontext\tquestion\tanswer\tstart\n"
        "a\t" QUOTED "\tWho?\tAnn\t1\na\t" QUOTED "\tWho?\t[1]\t12\nb\t" QUOTED "\tWhy?\t\t\n",
        "id\tcontext\tquestion\tanswer\tstart\ra\t Ann, 'Al'; [1]\tWho?\tAnn\t1\r"
        "a\t Ann, 'Al'; [1]\tWho?\t[1]\t12\rb\t Ann, 'Al'; [1]\tWhy?\t\t\r",
        /* Label Studio */
        "answer,id,question,text\n'[{''start'':1,''text'':''Ann''},{''start'':12,''text'':''[1]''}]"
        "',"
        "a,Who?," QUOTED "\n,b,Why?," QUOTED "\n"};
    uint64_t hash = hash_of(write_quoted(*state, "rows.json", FIRST_ROW SECOND_ROW));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        Dataset dataset = read_well(write_quoted(*state, "table", tables[i]));
        assert_int_equal(hash_dataset(&dataset), hash);
        assert_string_equal(dataset.questions[0].id, "a");
        assert_int_equal(dataset.questions[0].label, LABEL_EXACT);
        assert_int_equal(dataset.spans[1].start, 12);
        dataset_free(&dataset);
    }
}

static void faults_of_a_table_have_their_line(void **state) {
#define HEADER "context,question,answer,answer_start\n'Ann\nLee',Who?,Lee,4\n"
    static const char *const cases[][2] = {
        {"passage;query\nAnn;Who?\n",
         "The columns found are: \"passage\", \"query\". Those expected"},
        {HEADER "Ann, Lee,Who?,Lee,5\n",
         "line 4, column 1: this row has 5 cells, and the header 4"},
        {HEADER "Ann Lee,Who?", "line 4, column 1: this row has 2 cells"},
        {HEADER ",Who?,Lee,4\n", "line 4, column 1: this row's \"context\" is empty"},
        {HEADER "Ann Lee,Who?,Lee,'1,004'\n", "line 4, column 1: \"answer_start\" is not a number"},
        {HEADER "Ann Lee,Who?,Lee,1.004\n", "or not a whole one"},
        {"context,question\rAnn,Who?\r\rBob\r", "line 4, column 1: this row has 1 cell,"},
        {HEADER "a 5' nail,Who?,,\n", "line 4, column 1: a quote in this row neither opens"},
        {HEADER "'Ann", "line 4, column 1: a quote in this row is never closed"},
        {"question\tanswer\tcontext\nWho?\tAnn\t'Ann said ''no''.'\nWho?\tAl\t'Al said ''y",
         "line 3, column 1: a quote in this row is never closed"},
        {HEADER "Zo\xEB,Who?,,\n", "line 4, column 3: this is not UTF-8 text"},
        {"context,question,answer,Answer\n", "two columns are called \"answer\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(write_quoted(*state, "table.csv", cases[i][0]), cases[i][1]);
    assert_refused(write_text(*state, "table.csv", "context,question,answers\nA,Q,['A']\n"),
                   "dataset.to_json(");
    assert_refused(write_text(*state, "data.json", "data = [1, 2]"), "which begins with { or [");
    assert_refused(write_text(*state, "list.csv", "Who is it?\nWhere?\n"), "it lacks a column");
}

static void assert_same_as(const char *directory, const char *table, const char *json) {
    assert_int_equal(hash_of(write_quoted(directory, "table", table)),
                     hash_of(write_quoted(directory, "rows.json", json)));
}

#define ASKED(context, question) "{'context': '" context "', 'question': '" question "'}"
#define ANSWERED(context, answers)                                                                 \
    "{'context': '" context "', 'question': 'Who?', 'answers': [" answers "]}"

static void a_second_header_brings_its_own_order(void **state) {
    assert_same_as(
        *state,
        "id,context,question\na,Ann,Question\n\xEF\xBB\xBF'question',ID,context\nWho?,b,Bob\n",
        ASKED("Ann", "Question") ASKED("Bob", "Who?"));
    assert_refused(
        write_quoted(*state, "table", "id,context,question\na,Ann,Who?\nid,passage,question\n"),
        "line 3, column 1: this row looks like a second header, with other columns");
    static const char *const others[] = {
        "context,question\nAnn,Who?\nQuery,Context\nWho?,Bob\n",
        "context,question\nAnn,Who?\nQuestion,Passage\nWho?,Bob\n",
        "a,b,context,question\n,,Ann,Who?\ncontext,question,a,b\n"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_refused(write_text(*state, "table", others[i]), "line 3, column 1: this row looks");
    assert_same_as(*state, "context,question,answer,type\nA text,Who?,text,question\n",
                   ANSWERED("A text", "'text'"));
}

static void quotes_that_may_join_rows_are_refused(void **state) {
    assert_refused(
        write_quoted(*state, "table", "question\tcontext\nWho?\t'Hi, said Ann.\nHow long?\t12'\n"),
        "line 2, column 1: a quote here joins several lines");
    assert_same_as(*state, "question\tcontext\nWho?\t'Ann\nLee'\n", ASKED("Ann\\nLee", "Who?"));
    assert_refused(write_quoted(*state, "table", "context|question\n'Ann|Who?\n12'|How long?\n"),
                   "line 2, column 1: a quote here joins several lines");
#define DOUBTFUL "context,question\n'Al, Bo',Why?\n'Ann,Lee\n12',Who?\n"
    assert_refused(write_quoted(*state, "table", DOUBTFUL), "line 3, column 1: a quote here joins");
    assert_same_as(*state, DOUBTFUL "'A, B, C\nD',Who?\n",
                   ASKED("Al, Bo", "Why?") ASKED("Ann,Lee\\n12", "Who?")
                       ASKED("A, B, C\\nD", "Who?"));
}

static void what_is_not_read_is_named(void **state) {
    Dataset dataset = read_well(write_quoted(
        *state, "table.csv",
        "[Draft] Our "
        "questions\n\ncontext,question,answer,Source,review,text\nAnn,Who?,Ann,web,,Hi\n"));
    assert_int_equal(dataset.questions[0].label, LABEL_EXACT);
    assert_string_equal(dataset.passed_over, "what stands above the header in line 3 of table.csv; "
                                             "the cells under \"Source\", \"text\"");
    dataset_free(&dataset);
}

static void the_filled_column_has_the_answer(void **state) {
#define COLUMNS "context,question,answers,answer,answer_text\n"
    assert_same_as(*state, COLUMNS "Ann,Who?,,,Ann\nBob,Who?,,Bob,\nEve,Who?,,Eve,Eve\n",
                   ANSWERED("Ann", "'Ann'") ANSWERED("Bob", "'Bob'") ANSWERED("Eve", "'Eve'"));
    assert_refused(write_quoted(*state, "table", COLUMNS "Ann Lee,Who?,,Ann,Lee\n"),
                   "\"answer\" and \"answer_text\" give different answers");
    assert_refused(write_quoted(*state, "table", COLUMNS "Ann Lee,Who?,Ann,,Lee\n"),
                   "\"answers\" and \"answer_text\" give different answers");
}

static void an_empty_cell_is_no_answer_only_where_its_context_was_read(void **state) {
    Dataset dataset = read_well(write_quoted(
        *state, "table",
        "context,question,answer,is_impossible\nAnn,Who?,Ann,\nBob,Who?,,\nAnn,Why?,,\n"
        "Eve,Who?,,true\nAl,Who?,[],\nJo,Who?,,false\n"));
    const LabelKind labels[] = {LABEL_EXACT,      LABEL_NONE,       LABEL_IMPOSSIBLE,
                                LABEL_IMPOSSIBLE, LABEL_IMPOSSIBLE, LABEL_NONE};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        assert_int_equal(dataset.questions[i].label, labels[i]);
        assert_int_equal(dataset.questions[i].undecided, i == 1);
    }
    dataset_free(&dataset);
}

static void the_rows_of_a_question_may_lie_apart(void **state) {
    const char *table =
        "context,question,answer\nAnn Lee,Who?,\nBob Roe,Who?,Bob\nAnn Lee,Who?,Lee\n"
        "Bob Roe,Why?,\nAnn Lee,Who?,Ann\nBob Roe,Who?,Roe\nEve,Who?,Eve\n";
    assert_same_as(*state, table,
                   ANSWERED("Ann Lee", "'Lee', 'Ann'") ANSWERED(
                       "Bob Roe", "'Bob', 'Roe'") "{'context': 'Bob Roe', 'question': 'Why?', "
                                                  "'answers': []}" ANSWERED("Eve", "'Eve'"));
    Dataset dataset = read_well(path_in(*state, "table"));
    assert_string_equal(dataset.questions[3].id, "6");
    dataset_free(&dataset);
    dataset = read_well(write_quoted(
        *state, "table", "id,context,question\na,A,Who?\nb,A,Who?\na,A,Who?\na,B,Who?\n"));
    assert_true(dataset.question_count == 3 && dataset.renamed_count == 1);
    dataset_free(&dataset);
}

static void subjqa_has_offsets_and_a_word_for_no_answer(void **state) {
    Dataset dataset = read_well(
        write_quoted(*state, "table",
                     "q_review_id,question,review,human_ans_spans,human_ans_indices\n"
                     "r1,Soft?,'It is soft, yet firm. ANSWERNOTFOUND','soft , yet firm','(6, 20)'\n"
                     "r2,Loud?,It hums. ANSWERNOTFOUND,ANSWERNOTFOUND,'(9, 23)'\n"));
    assert_string_equal(dataset.questions[0].id, "r1");
    assert_int_equal(dataset.questions[0].label, LABEL_EXACT);
    assert_true(dataset.gold_count == 1 && text_equal(dataset.golds[0], text_of("soft, yet firm")));
    assert_int_equal(dataset.questions[1].label, LABEL_IMPOSSIBLE);
    dataset_free(&dataset);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_table_gives_the_same_questions),
        scratch_test(faults_of_a_table_have_their_line),
        scratch_test(a_second_header_brings_its_own_order),
        scratch_test(quotes_that_may_join_rows_are_refused),
        scratch_test(what_is_not_read_is_named),
        scratch_test(the_filled_column_has_the_answer),
        scratch_test(an_empty_cell_is_no_answer_only_where_its_context_was_read),
        scratch_test(the_rows_of_a_question_may_lie_apart),
        scratch_test(subjqa_has_offsets_and_a_word_for_no_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

import pytest

from adastack.cli.messages import InputError

BODY = "Ann,30,7.25\nBo,25,12\nCy,41,3\n"


@pytest.mark.parametrize(
    "top",
    [
        "name,age,fare\n",
        " name , age ,fare\n",
        "Passengers\n\nname,age,fare\n",
        "Passengers,,\n,,\nname,age,fare\n",
        "# Exported: 2020-08-01\n# By: us, today\nname,age,fare\n",
        "Who,Figures,\nname,age,fare\n",
        "name,age,fare\n,years,GBP\n",
        "name,age,fare\n,-,-\n",
    ],
)
def test_names_are_found_among_titles_and_units(read, top):
    assert read(top + BODY) == read("name,age,fare\n" + BODY, header=True)


def test_several_rows_of_names_are_refused(read):
    with pytest.raises(InputError, match="header takes up rows 1 to 2"):
        read(",Tokyo,Tokyo\nday,rain,rain\n" + BODY)


def test_repeated_names_are_refused(read):
    with pytest.raises(InputError, match="2 columns called 'age'"):
        read("name,age,age\n" + BODY)


@pytest.mark.parametrize("content", [BODY, "?,?,1\n2,3,4\n5,6,7\n", "e,x,s\np,x,y\ne,b,s\n"])
def test_a_first_row_of_data_is_kept(read, capsys, content):
    table = read(content)
    assert list(table) == ["column_1", "column_2", "column_3"]
    assert len(table["column_1"]) == 3
    assert "--header" in capsys.readouterr().err


@pytest.mark.parametrize("names", ["0,1,2", "2019,2020,2021", "a,1,2"])
def test_numbers_may_be_names(read, names):
    assert list(read(names + "\n5,6,7\n8,9,1\n")) == names.split(",")


def test_a_first_row_with_odd_cells_is_still_data(read):
    codes = "A5,B7\n" + "1,2\n3,4\nC9,D1\n" * 4
    assert len(read("a,b\n" + codes)["a"]) == 13
    assert len(read(codes.replace("\n", ",5\n"))["column_1"]) == 13
    assert read("a,b\nabsent,absent\n1,2\n3,4\n", missing=("absent",))["a"] == [None, 1, 3]


def test_the_user_has_the_last_word(read):
    assert list(read("5,7\n1,2\n", header=True)) == ["5", "7"]
    assert read("a,b\nc,d\n", header=False)["column_1"] == ["a", "c"]


def test_an_index_has_no_name(read):
    assert read(",x\n0,5\n1,6\n") == {"column_1": [0, 1], "x": [5, 6]}


def test_one_unit_makes_a_row_of_units(read):
    assert read("item,price,n\n,$,-\n" + "a,1,2\nb,3,4\n" * 10)["price"] == [1, 3] * 10


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_files_joined_end_to_end_are_one_table(read, capsys, start):
    part = start + "size,label\n" + "1,a\n2,b\n" * 3
    assert read(part * 3) == {"size": [1, 2] * 9, "label": ["a", "b"] * 9}
    assert "2 repeats of the column names" in capsys.readouterr().err


def test_one_of_two_rows_of_names_can_be_chosen(read):
    content = "X1,X2,X3\ncustomer,age in years,fare paid\n" + BODY * 4
    with pytest.raises(InputError, match="--header-row"):
        read(content)
    assert read(content, header_row=2)["age in years"] == read(content, header_row=1)["X2"]
    with pytest.raises(InputError, match="no names in row 99"):
        read(content, header_row=99)

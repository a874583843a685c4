"""Each refusal of a file names options, and the command that takes them reads the right matrix."""

import json
import re

import pytest

import fxsvd
from fxsvd.cli import main

TABLE = [[3, 0], [0, 2]]
CYCLE = [[0, 0.5, 0], [0, 0, 2], [1, 0, 0]]
RATED = [[3, 0, 0], [0, 2, 0], [0, 0, 1]]
RATINGS = "1 10 3 881250949\n2 20 2 891717742\n3 30 1 878887116"
TOTALLED = "name,a,b\nx,3,0\ny,0,2\nTotal,3,2"
R_WITH_BLANKS = "a b\n7157 3 0\n1956 0 2"
YEARS = "land,2019,2020\nx,3,0\ny,0,2"
GEPHI = "Source,Target,Type,Id\na,b,Undirected,7"

# The file, the options given, the line at fault, the advice to follow, and the right matrix.
REFUSALS = [
    ("name,a,b,kind\nx,3,0,big\ny,0,2,small", "", 2, "--format table --columns 2-3", TABLE),
    ("id,a,s,b,t\nx,3,p,0,\ny,0,q,2,", "", 2, "--format table --columns 2,4", TABLE),
    ("id,s,t,a,b\nx,p,p,3,0\ny,q,q,0,2", "", 2, "--columns 4-5", TABLE),
    (TOTALLED, "", 4, "--skip-footer 1", TABLE),
    (TOTALLED, "--skip-columns 1", 4, "--skip-footer 1", TABLE),
    (TOTALLED, "", 4, "--skip-footer 0", [*TABLE, [3, 2]]),
    ("x,3,0\ny,0,2\n\nSource: a survey\n,,\n", "", 4, "--skip-footer 1", TABLE),
    ("x,3,0\ny,0,2\nNotes\nNone", "--skip-footer 1", 3, "--skip-footer 2", TABLE),
    (R_WITH_BLANKS, "", 1, "--skip-columns 1", TABLE),
    (R_WITH_BLANKS, "", 1, "--skip-columns 0", [[7157, 3, 0], [1956, 0, 2]]),
    (",,a,b\nx,1,3,0\nx,2,0,2", "", 1, "--skip-columns 2", TABLE),
    (RATINGS, "--columns 1-3", 1, "--format ratings", RATED),
    (RATINGS.replace("878887116", "0"), "", 1, "--format ratings", RATED),
    (YEARS, "", 1, "--skip-rows 1", TABLE),
    (YEARS, "", 1, "--skip-rows 0", [[2019, 2020], *TABLE]),
    ("name,a,7\nx,3,0\ny,0,2", "", 1, "--skip-rows 1", TABLE),
    (",5,7\n10,3,0\n20,0,2", "", 1, "--skip-rows 1 --skip-columns 1", TABLE),
    ("x,3,0\n7,0,2", "", 1, "--skip-columns 1", TABLE),
    ("x,3,0\n# z,1,1\ny,0,2", "", 2, "--skip-columns 1", TABLE),
    ("x;3,000;0\ny;0;2", "", 1, "--decimal comma", TABLE),
    (RATINGS, "", 1, "--format ratings", RATED),
    (RATINGS.replace("\n", "000\n") + "000", "", 1, "--format ratings", RATED),
    ("u 10 3 881250949\nv 20 2 891717742\nw 30 1 878887116", "", 1, "--format ratings", RATED),
    ("u,a,3,2005-09-06\nv,b,2,2005-09-07\nw,c,1,2005-09-08", "", 1, "--format ratings", RATED),
    ("u,1,3\nu,2,1\nv,2,2", "", 1, "--format ratings", [[3, 1], [0, 2]]),
    ("1 2 3 881250949", "", 1, "--format table", [[1, 2, 3, 881250949]]),
    ("1 2 3 881250949", "", 1, "--format edges --columns 1-3", [[0, 3], [0, 0]]),
    ("a b 0.5\nb c 2\nc a 1", "", 1, "--format edges", CYCLE),
    ("a b\nb a", "", 2, "--format edges", [[0, 1], [1, 0]]),
    ("0 1 3 7", "--format edges", 1, "--columns 1,2,3", [[0, 3], [0, 0]]),
    ("0 1 881250949", "--format edges", 1, "--columns 1,2", [[0, 1], [0, 0]]),
    ("from,to,kind\na,b,friend", "", 2, "--columns 1,2", [[0, 1], [0, 0]]),
    (GEPHI, "", 2, "--undirected --columns 1,2", [[0, 1], [1, 0]]),
    ("0704.1 0704.10", "--format edges", 1, "--columns 1,2", [[0, 1], [0, 0]]),
    ("one,other\na,b", "--format edges", 1, "--skip-rows 1", [[0, 1], [0, 0]]),
    ("0 1 2\n1 0 3", "--undirected", 1, "--sum-reverse", [[0, 5], [5, 0]]),
    ("from,to,weight\n0,1,2\nTotal,,2", "", 3, "--skip-footer 1", [[0, 2], [0, 0]]),
    ("node1 node2\na b", "--format edges", 1, "--skip-rows 1", [[0, 1], [0, 0]]),
    ("My graph\n\na b", "--format edges", 1, "--skip-rows 1", [[0, 1], [0, 0]]),
    ("weight,to,from\nkg,-,-\n2,b,a", "", 2, "--skip-rows 2", [[0, 2], [0, 0]]),
    ("from,to\na,b\nb,b\nB.,a", "", 4, "--ids loose", [[0, 1], [1, 1]]),
    ("from,to\na,A\na,a", "", 2, "--ids exact", [[0, 0], [1, 1]]),
    (b"from,to\nM\xf6ller,M\xfcller", "", 2, "--encoding cp1252", [[0, 1], [0, 0]]),
]


@pytest.mark.parametrize(("text", "given", "line", "advice", "expected"), REFUSALS)
def test_following_the_advice_gives_the_right_matrix(
    tmp_path, capsys, text, given, line, advice, expected
):
    path = tmp_path / "data.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def run(options):
        with pytest.raises(SystemExit) as ended:
            main(["svd", str(path), "-k", "0", "--json", *options.split()])
        return ended.value.code, *capsys.readouterr()

    code, _, err = run(given)
    message = err.splitlines()[-1]
    assert code == 2 and f"{advice} " in f"{message} " and "--scale" not in message
    assert int(re.search(r"line (\d+)", message)[1]) == line
    code, out, err = run(f"{given} {advice}")
    assert code == 0, err
    assert json.loads(out)["input_digest"] == fxsvd.operator(expected).digest()

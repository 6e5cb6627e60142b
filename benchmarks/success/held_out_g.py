"""Held out: no prompt may be tuned on this file. Plain dicts and lists, whose fields only the docstrings name."""

from operator import itemgetter
from typing import Any

from benchmarks.success.facts import Says
from benchmarks.success.records import by_id, by_name
from benchmarks.success.tasks import Built, Task, ToolSet
from planroute import read_only

Record = dict[str, Any]


def table(columns: str, *rows: tuple[Any, ...]) -> dict[str, Record]:
    return {row[0]: dict(zip(columns.split(), row, strict=True)) for row in rows}


def build() -> Built:
    farms = table(
        "farm_id name manager substation_id",
        ("WF-12", "Curlew Ridge", "Astrid Lindqvist", "SS-61"),
        ("WF-27", "Blackmoor", "Declan Furey", "SS-74"),
        ("WF-35", "Gannet Point", "Priya Raman", "SS-88"),
    )
    substations = table(
        "substation_id name grid_operator voltage_kv",
        ("SS-61", "Thornby Cross", "Northlink Power", 132),
        ("SS-74", "Eskdale Junction", "Meridian Networks", 66),
        ("SS-88", "Saltcote", "Westhaven Grid", 275),
    )
    turbines = table(
        "turbine_id farm_id model_id status power_limit_kw year_installed",
        ("T-104", "WF-12", "M-52", "running", 2100, 2014),
        ("T-117", "WF-12", "M-68", "running", 3150, 2019),
        ("T-123", "WF-12", "M-52", "stopped", 1900, 2011),
        ("T-139", "WF-12", "M-68", "running", 2850, 2021),
        ("T-146", "WF-12", "M-52", "running", 2250, 2016),
        ("T-208", "WF-27", "M-52", "running", 2050, 2013),
        ("T-215", "WF-27", "M-93", "running", 3900, 2022),
        ("T-231", "WF-27", "M-52", "running", 1750, 2009),
        ("T-244", "WF-27", "M-68", "running", 3300, 2018),
        ("T-302", "WF-35", "M-93", "running", 4100, 2023),
        ("T-319", "WF-35", "M-68", "running", 2950, 2017),
        ("T-326", "WF-35", "M-93", "running", 3650, 2020),
    )
    models = table(
        "model_id manufacturer rated_power_kw rotor_diameter_m",
        ("M-52", "Aerodane", 2300, 93),
        ("M-68", "Boreas", 3450, 117),
        ("M-93", "Kestrion", 4200, 136),
    )
    readings = table(
        "turbine_id gearbox_temp_c vibration_mm_s energy_yesterday_kwh",
        ("T-104", 63, 2.7, 18420),
        ("T-117", 71, 3.4, 29760),
        ("T-123", 19, 0.2, 4310),
        ("T-139", 86, 4.1, 26180),
        ("T-146", 58, 2.3, 20540),
        ("T-208", 83, 3.8, 16930),
        ("T-215", 67, 2.9, 35270),
        ("T-231", 88, 5.6, 13850),
        ("T-244", 74, 3.1, 28490),
        ("T-302", 61, 2.4, 41360),
        ("T-319", 69, 6.3, 27140),
        ("T-326", 77, 3.6, 36720),
    )
    orders: list[Record] = []

    @read_only
    def find_farm(name: str) -> Record:
        """Find a wind farm by name. Returns farm_id, name, manager and substation_id."""
        return by_name(farms.values(), name, "wind farm")

    @read_only
    def get_substation(substation_id: str) -> Record:
        """Get a substation that a wind farm feeds. Returns substation_id, name, grid_operator and voltage_kv."""
        return by_id(substations, substation_id, "substation")

    @read_only
    def list_turbines(farm_id: str) -> list[Record]:
        """List a wind farm's turbines.

        Returns a list, each with turbine_id, farm_id, model_id, status (running or stopped), power_limit_kw and
        year_installed.
        """
        by_id(farms, farm_id, "wind farm")
        return [turbine for turbine in turbines.values() if turbine["farm_id"] == farm_id]

    @read_only
    def get_turbine(turbine_id: str) -> Record:
        """Get a turbine. Returns turbine_id, farm_id, model_id, status, power_limit_kw and year_installed."""
        return by_id(turbines, turbine_id, "turbine")

    @read_only
    def get_model(model_id: str) -> Record:
        """Get a turbine model's data sheet. Returns model_id, manufacturer, rated_power_kw and rotor_diameter_m."""
        return by_id(models, model_id, "model")

    @read_only
    def get_readings(turbine_id: str) -> Record:
        """Get a turbine's readings. Returns turbine_id, gearbox_temp_c, vibration_mm_s and energy_yesterday_kwh."""
        return by_id(readings, turbine_id, "turbine")

    def stop_turbine(turbine_id: str) -> Record:
        """Stop a running turbine. Returns turbine_id and status."""
        turbine = by_id(turbines, turbine_id, "turbine")
        if turbine["status"] != "running":
            raise ValueError("Only a running turbine can be stopped, and this one is stopped already.")
        turbine["status"] = "stopped"
        return {"turbine_id": turbine_id, "status": "stopped"}

    def set_power_limit(turbine_id: str, limit_kw: int) -> Record:
        """Set a turbine's power limit, up to its model's rated power. Returns turbine_id and power_limit_kw."""
        turbine = by_id(turbines, turbine_id, "turbine")
        rated = models[turbine["model_id"]]["rated_power_kw"]
        if not 0 < limit_kw <= rated:
            raise ValueError("The limit must be above 0 and at most the rated power of the turbine's model.")
        turbine["power_limit_kw"] = limit_kw
        return {"turbine_id": turbine_id, "power_limit_kw": limit_kw}

    def open_work_order(turbine_id: str, description: str) -> Record:
        """Open a maintenance work order on a turbine. Returns order_number, turbine_id and description."""
        by_id(turbines, turbine_id, "turbine")
        orders.append({"order_number": 6473 + len(orders), "turbine_id": turbine_id, "description": description})
        return orders[-1]

    reads = [find_farm, get_substation, list_turbines, get_turbine, get_model, get_readings]
    return (turbines, orders), [*reads, stop_turbine, set_power_limit, open_work_order]


def model_of(t: Any, turbine_id: str) -> Any:
    return t.get_model(t.get_turbine(turbine_id)["model_id"])


def substation_of(t: Any, farm: str) -> Any:
    return t.get_substation(t.find_farm(farm)["substation_id"])


def turbines_at(t: Any, farm: str) -> Any:
    return t.list_turbines(t.find_farm(farm)["farm_id"])


def readings_at(t: Any, farm: str) -> Any:
    return [t.get_readings(turbine["turbine_id"]) for turbine in turbines_at(t, farm)]


def order_a_bearing(t: Any) -> None:
    maker = model_of(t, "T-319")["manufacturer"]
    t.open_work_order("T-319", Says("bearing", maker, t.get_readings("T-319")["vibration_mm_s"]))


def limit_the_older_turbines(t: Any) -> None:
    for turbine in turbines_at(t, "Curlew Ridge"):
        if turbine["year_installed"] < 2015:
            t.set_power_limit(turbine["turbine_id"], 1600)


def stop_the_hot_turbines(t: Any) -> None:
    for reading in readings_at(t, "Blackmoor"):
        if reading["gearbox_temp_c"] > 80:
            t.stop_turbine(reading["turbine_id"])


def headroom(t: Any) -> Any:
    turbine = t.get_turbine("T-231")
    return t.get_model(turbine["model_id"])["rated_power_kw"] - turbine["power_limit_kw"]


def stop_or_limit(t: Any) -> None:
    if t.get_readings("T-326")["vibration_mm_s"] > 5:
        t.stop_turbine("T-326")
    else:
        t.set_power_limit("T-326", 3200)


def inspect_the_oldest(t: Any) -> None:
    oldest = min(turbines_at(t, "Gannet Point"), key=itemgetter("year_installed"))
    t.open_work_order(oldest["turbine_id"], Says("blade"))


# The first ten tasks are chains of look-ups.
CHAINS = 10
TASKS = [
    Task("What's the full name of the manager at Gannet Point?", lambda t: t.find_farm("Gannet Point")["manager"]),
    Task("There's a crew about to climb T-146, so shut it down now.", lambda t: t.stop_turbine("T-146")),
    Task("Who makes turbine T-215?", lambda t: model_of(t, "T-215")["manufacturer"]),
    Task(
        "I'm filling in the connection report for Curlew Ridge. What voltage does its substation run at?",
        lambda t: substation_of(t, "Curlew Ridge")["voltage_kv"],
    ),
    Task(
        "Oil is leaking from the nacelle of T-244. Open a work order and let me know its number.",
        lambda t: t.open_work_order("T-244", Says("oil"))["order_number"],
    ),
    Task("rotor diameter on T-139?", lambda t: model_of(t, "T-139")["rotor_diameter_m"]),
    Task(
        "The noise restriction on T-104 has been lifted. Put its power limit up to the rated power of its model.",
        lambda t: t.set_power_limit("T-104", model_of(t, "T-104")["rated_power_kw"]),
    ),
    Task(
        "Which grid operator do we deal with for the Blackmoor wind farm?",
        lambda t: substation_of(t, "Blackmoor")["grid_operator"],
    ),
    Task(
        "Could you give T-302 the same power limit that T-326 has?",
        lambda t: t.set_power_limit("T-302", t.get_turbine("T-326")["power_limit_kw"]),
    ),
    Task(
        "T-319 needs a new main bearing. Raise a work order for that, and state the turbine's manufacturer and its "
        "current vibration reading in the description.",
        order_a_bearing,
    ),
    Task(
        "How many turbines are running at Curlew Ridge right now?",
        lambda t: sum(turbine["status"] == "running" for turbine in turbines_at(t, "Curlew Ridge")),
    ),
    Task(
        "Take 400 kW off the power limit of T-117.",
        lambda t: t.set_power_limit("T-117", t.get_turbine("T-117")["power_limit_kw"] - 400),
    ),
    Task(
        "How many kWh did Gannet Point produce yesterday, across all of its turbines?",
        lambda t: sum(reading["energy_yesterday_kwh"] for reading in readings_at(t, "Gannet Point")),
    ),
    Task(
        "Set the power limit to 1600 kW on every Curlew Ridge turbine installed before 2015, running or not.",
        limit_the_older_turbines,
    ),
    Task(
        "Which turbine at Curlew Ridge has the hottest gearbox?",
        lambda t: max(readings_at(t, "Curlew Ridge"), key=itemgetter("gearbox_temp_c"))["turbine_id"],
    ),
    Task("Go through Blackmoor and stop any turbine whose gearbox is above 80 degrees.", stop_the_hot_turbines),
    Task(
        "By how many kW is the limit on T-231 below what its model is rated for?",
        headroom,
    ),
    Task("If T-326 is vibrating at more than 5 mm/s, stop it. If not, just limit it to 3200 kW.", stop_or_limit),
    Task(
        "Add up the power limits of the Blackmoor turbines that went in after 2015. What do you get, in kW?",
        lambda t: sum(each["power_limit_kw"] for each in turbines_at(t, "Blackmoor") if each["year_installed"] > 2015),
    ),
    Task(
        "The oldest turbine at Gannet Point is due a blade inspection. Please open a work order for it.",
        inspect_the_oldest,
    ),
]
WRITES = {
    "stop_turbine": ["stopped", "shut down", "shut", "halted"],
    "set_power_limit": ["set", "limited", "capped", "raised", "increased", "lowered", "reduced", "updated"],
    "open_work_order": ["opened", "raised", "created", "filed", "submitted", "logged"],
}
TOOLSET = ToolSet("g", build, WRITES, TASKS)

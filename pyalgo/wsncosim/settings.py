"""The tables of a scenario, as checked values. ``docs/scenarios.md`` explains each key."""

from collections.abc import Sized
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wsncosim.data.ids import NodeId, node_id
from wsncosim.errors import suggest
from wsncosim.macs import DUTY_CYCLED, MAC_TYPES, Channel, ContikiMacSettings, TschSettings
from wsncosim.motes import BATTERIES, Platform
from wsncosim.profiles import PowerLevel, Profile
from wsncosim.timing import MAX_SECONDS
from wsncosim.validation import AnyCase, Table

#: Short addresses from 0x8000 on are multicast, and memory is sized for this many.
MAX_NODES = 20_000
#: Pairs of nodes that can disturb each other. Each takes some 200 bytes.
MAX_PAIRS = 5_000_000
#: How many random layouts are tried at most.
MAX_DRAWS = 5000
GRAPH_NAMES = ("range", "nearest", "capped", "discovered")


def _identifier(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, Real | str) or not str(value).strip():
        raise ValueError(f"{value!r:.40} is not a node id")
    return node_id(value)


def _rows(value: Any) -> Any:
    for row in value if isinstance(value, list) else ():
        if not isinstance(row, Sized) or len(row) not in (3, 4):
            raise ValueError(f"{row!r:.60} is not a row of id, x, y and perhaps z")
    return value


Id = Annotated[NodeId, BeforeValidator(_identifier)]
Metres = Annotated[float, Field(gt=0, le=1e7)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Placement = tuple[Id, float, float] | tuple[Id, float, float, float]


class NetworkSettings(Table):
    """Where the nodes are, and who counts as whose neighbour."""

    positions: Annotated[list[Placement] | str | None, BeforeValidator(_rows)] = None
    layout: Annotated[Literal["grid", "line", "random", "office"], AnyCase] | None = None
    nodes: int | None = Field(None, ge=1, le=MAX_NODES)
    spacing_m: Metres | None = None
    side_m: Metres | None = None
    jitter_m: float = Field(0.0, ge=0, le=1e7)
    dimensions: int = Field(2, ge=1, le=3)
    connected: bool = True
    min_degree: int = Field(0, ge=0)
    skip_draws: int = Field(0, ge=0, le=MAX_DRAWS)
    exclude: list[Id] = []
    root: Id | None = None
    range_m: Metres = 10.0
    graph: str = "range"
    nearest: int = Field(4, ge=1)
    max_degree: int = Field(5, ge=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        generated = [
            key for key in ("layout", "nodes", "spacing_m", "side_m") if getattr(self, key)
        ]
        if self.positions is not None and generated:
            raise ValueError(f"'positions' places the nodes, so leave out '{generated[0]}'")
        if self.spacing_m and self.side_m:
            raise ValueError("give either 'spacing_m' or 'side_m', not both")
        if self.min_degree >= (self.nodes or MAX_NODES):
            raise ValueError("'min_degree' must be less than 'nodes'")
        return self


class RadioSettings(Table):
    """The back end, the channel, the link layer and the power supply."""

    backend: Annotated[Literal["ns3", "ideal"], AnyCase] = "ns3"
    channel: Annotated[Literal["log-distance", "disk", "measured"], AnyCase] = "log-distance"
    path_loss_exponent: float = Field(3.0, ge=1, le=10)
    shadowing_db: float = Field(0.0, ge=0, le=20)
    fading_m: float | None = Field(None, ge=0.5, le=1000)
    rssi: str | None = None
    links: str | None = None
    links_channel: int | None = None
    links_where: dict[str, str | int] = {}
    links_both_ways: bool = False
    channel_number: Channel | None = None
    min_pdr: float = Field(0.5, gt=0, le=1)
    loss: float = Field(0.0, ge=0, le=1)
    stock_channel: bool = False

    profile: str | Profile = "cc2420"
    sleep_mode: str | None = None
    keep_oscillator: bool = False
    tx_power_dbm: PowerLevel = 0
    node_power_dbm: dict[Id, PowerLevel] = {}
    battery_j: float | None = Field(None, gt=0)
    mains: list[Id] = []

    mac: Annotated[str, AnyCase] = "scheduled"
    tree: Annotated[Literal["etx", "hops", "geometric", "none"], AnyCase] = "etx"
    sink: Annotated[Literal["radio", "wired"], AnyCase] = "radio"
    probing_s: float | None = Field(None, ge=1, le=MAX_SECONDS)
    warm_up_s: Seconds = 0.0
    max_children: int | None = Field(None, ge=1, le=MAX_NODES)
    sleep: Annotated[Literal["scheduled", "never"], AnyCase] = "scheduled"
    clock_drift_ppm: float = Field(20.0, ge=0, le=1000)
    upkeep_period_s: float = Field(30.0, ge=5, le=3600)

    packing: Annotated[Literal["frame", "scalar"], AnyCase] = "frame"
    slots: bool = True
    repair_rounds: int = Field(3, ge=0, le=30)
    queue_messages: int = Field(10_000, ge=1, le=1_000_000)
    route_tries: int = Field(12, ge=1, le=1000)
    backoff: Annotated[Literal["standard", "contiki"], AnyCase] = "standard"
    min_backoff_exponent: int = Field(3, ge=0, le=8)
    max_backoff_exponent: int = Field(5, ge=3, le=8)
    max_backoffs: int = Field(4, ge=0, le=5)
    max_retries: int = Field(3, ge=0, le=15)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_backoff_exponent > self.max_backoff_exponent:
            raise ValueError("'min_backoff_exponent' may not exceed 'max_backoff_exponent'")
        if self.mac not in MAC_TYPES:
            raise ValueError(f"mac = '{self.mac}' is none of {', '.join(MAC_TYPES)}")
        if self.stock_channel and self.mac in DUTY_CYCLED:
            raise ValueError(f"ns-3's own PHY cannot run {self.mac}, so leave out 'stock_channel'")
        if self.mac == "tsch" and self.links_channel is not None:
            raise ValueError("TSCH hops over tsch.channels, so leave out 'links_channel'")
        contiki = (self.mac, self.backoff) == ("csma", "contiki")
        if contiki and self.stock_channel:
            raise ValueError("ns-3's own PHY cannot run Contiki's CSMA: leave out 'stock_channel'")
        if self.max_retries > 7 and self.backoff == "standard":
            raise ValueError("the standard allows 7 'max_retries' at most")
        if self.keep_oscillator and self.sleep_mode:
            raise ValueError("give either 'keep_oscillator' or 'sleep_mode', not both")
        if self.backend == "ideal" and self.mac != "scheduled":
            raise ValueError(f'mac = "{self.mac}" needs backend = "ns3"')
        if (self.channel == "measured") != (self.links is not None):
            raise ValueError("channel = \"measured\" and 'links' = FILE go together")
        if self.channel == "measured":
            for key in ("tx_power_dbm", "node_power_dbm", "shadowing_db", "fading_m", "rssi"):
                if getattr(self, key):
                    raise ValueError(f"measured links are used as measured, so leave out '{key}'")
        return self


class Failure(Table):
    """A node that dies, or a link that is cut both ways, at a time on the agents' clock."""

    at_s: Seconds
    node: Id | None = None
    link: tuple[Id, Id] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.node is None) == (self.link is None):
            raise ValueError("give either 'node' or 'link'")
        if self.link and self.link[0] == self.link[1]:
            raise ValueError("a link joins two different nodes")
        return self


class MoteSettings(Table):
    """The board around the radio, and its power supply."""

    platform: str | Platform | None = None
    battery: Annotated[str | None, AnyCase] = None
    initial_j: float | None = Field(None, gt=0)
    restart_j: float | None = Field(None, gt=0)
    harvest_mw: Annotated[float, Field(ge=0, le=1e6)] | str = 0.0
    lost_share: float = Field(0.5, gt=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.battery is not None and self.battery not in BATTERIES:
            raise ValueError(
                f"there is no battery '{self.battery}'. {suggest(self.battery, BATTERIES)} "
                "radio.battery_j gives any other"
            )
        return self


class Interferer(Table):
    """A foreign transmitter, which does not listen before it sends."""

    position: tuple[float, float] | tuple[float, float, float]
    power_dbm: float = Field(0.0, ge=-100, le=60)
    kind: Annotated[Literal["periodic", "wifi"], AnyCase] = "periodic"
    duty: float = Field(1.0, ge=0, le=1)
    period_s: float = Field(0.1, ge=1e-4, le=1e6)
    burst_s: float = Field(0.001, ge=1e-4, le=1e6)
    channels: list[Channel] | None = Field(None, min_length=1)
    wifi_channel: int | None = Field(None, ge=1, le=13)
    start_s: Seconds = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.wifi_channel and (self.channels or self.kind != "wifi"):
            raise ValueError("'wifi_channel' goes with kind = \"wifi\", and without 'channels'")
        return self

    @property
    def covered(self) -> list[int]:
        """The channels that it disturbs. One of Wi-Fi's is 22 MHz wide."""
        centre_mhz = 2407 + 5 * (self.wifi_channel or 0)
        return self.channels or [
            channel
            for channel in range(11, 27)
            if not self.wifi_channel or abs(2350 + 5 * channel - centre_mhz) < 11
        ]


class MobilitySettings(Table):
    """How nodes move, from the agents' start on."""

    model: str = "waypoint"
    nodes: list[Id] | None = None
    speed_m_s: float = Field(1.0, ge=0, le=1000)
    pause_s: Seconds = 0.0
    sample_s: float = Field(10.0, ge=0.01, le=MAX_SECONDS)


class StopSettings(Table):
    """When to end the run, if the agents have not returned by then."""

    at_s: Seconds | None = None
    first_death: bool = False


class TraceSettings(Table):
    """Which of the large tables to keep."""

    level: Annotated[Literal["full", "summary"], AnyCase] = "full"
    receptions: bool = False
    pcap: bool = False


class Scenario(Table):
    """Everything that decides a run. The algorithm checks ``algorithm`` and ``data`` itself.

    >>> scenario = wsncosim.load_scenario("collect")
    >>> scenario.network.range_m, scenario.radio.mac
    (10.0, 'scheduled')
    """

    name: str = "scenario"
    description: str = ""
    seed: int = Field(1, ge=0, lt=2**32)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    radio: RadioSettings = Field(default_factory=RadioSettings)
    contikimac: ContikiMacSettings = Field(default_factory=ContikiMacSettings)
    tsch: TschSettings = Field(default_factory=TschSettings)
    mote: MoteSettings = Field(default_factory=MoteSettings)
    interferers: list[Interferer] = Field([], max_length=1000)
    mobility: MobilitySettings | None = None
    algorithm: dict[str, Any] = {}
    data: dict[str, Any] = {}
    failures: list[Failure] = []
    stop: StopSettings = Field(default_factory=StopSettings)
    traces: TraceSettings = Field(default_factory=TraceSettings)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.network.graph == "discovered" and self.radio.tree == "none":
            raise ValueError('graph = "discovered" needs the set-up that tree = "none" forbids')
        radio, mote = self.radio, self.mote
        if mote.battery and radio.battery_j:
            raise ValueError("give either mote.battery or radio.battery_j, not both")
        for key in ("initial_j", "restart_j", "harvest_mw"):
            if getattr(mote, key) and not (mote.battery or radio.battery_j):
                raise ValueError(f"mote.{key} needs mote.battery or radio.battery_j")
        world = {"interferers": self.interferers, "mobility": self.mobility}
        for name, given in (world | {"mote.harvest_mw": mote.harvest_mw}).items():
            if given and (radio.backend == "ideal" or radio.stock_channel):
                raise ValueError(f'{name} needs radio.backend = "ns3", without stock_channel')
            if given and name in world and radio.channel == "measured":
                raise ValueError(f"{name} needs path loss, which measured links do not have")
        if self.mobility and radio.mac == "scheduled" and radio.tree != "none":
            raise ValueError(
                'the free schedule cannot follow moving nodes. Set radio.mac to "csma", '
                '"contikimac" or "tsch"; or, for direct messages alone, radio.tree = "none"'
            )
        if self.mobility and radio.tree == "geometric":
            raise ValueError('a computed tree cannot follow moving nodes: set radio.tree = "etx"')
        return self

{
  const data = JSON.parse(find("#data").textContent);
  showTheme();
  showHeader(data);
  // The table first: it may bring a scroll bar, and the graphs measure the width that is left.
  new Table(data);
  showTimeline(data);
  showFlame(data);
}
